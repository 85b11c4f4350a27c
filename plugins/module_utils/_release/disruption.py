"""What a change to the release does to the GPU work on each node. Guards refuse it, and the plan lists it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Mapping

from .._cluster.objects import Obj, labels_of, search
from .._values.files import UnreadableError, documents
from .._values.tree import Values, env_of, get
from .operands import DRIVER, PLUGIN, TOOLKIT

_SHAPES_RESOURCES = ("sharing", "resources", "flags.migStrategy")


@dataclass(frozen=True)
class Side:
    """The release before or after: the ClusterPolicy's spec, the Helm values, and the chart's objects."""

    spec: Obj
    values: Values
    objects: list[Obj]


def causes(old: Side, new: Side, nodes: Mapping[str, Obj]) -> dict[str, list[str]]:
    """Each way in which GPU pods, or their successors, would lose their GPUs; with the nodes where they would."""
    found: dict[str, list[str]] = {}
    everywhere = _everywhere(old, new)
    reloads = DRIVER.enabled(old.spec) and (DRIVER.restarts(old.spec, new.spec) or _drivers(old) != _drivers(new))
    offers = {key: _offer(old, key) != _offer(new, key) for key in set(map(_config_key, nodes.values()))}
    for name, node in nodes.items():
        own = {
            "reloads the driver": reloads and labels_of(node).get(DRIVER.label) == "true",
            "changes what the GPUs are used for": _workload(old, node) != _workload(new, node),
            "changes how GPUs are shared or named": offers[_config_key(node)],
        }
        cause = next((cause for cause, applies in {**everywhere, **own}.items() if applies), None)
        if cause:
            found.setdefault(cause, []).append(name)
    return found


def _everywhere(old: Side, new: Side) -> dict[str, bool]:
    def differ(*keys: str) -> bool:
        return any((get(old.spec, key) or None) != (get(new.spec, key) or None) for key in keys)

    def turned(key: str) -> tuple[bool, bool]:
        return bool(get(old.spec, key, True)), bool(get(new.spec, key, True))

    strategies = [env_of(side.spec, PLUGIN.key).get("MIG_STRATEGY") for side in (old, new)]
    return {
        "changes MIG": differ("migManager.config.default", "mig")
        or get(old.values, "migManager.config") != get(new.values, "migManager.config")
        or turned("migManager.enabled") == (False, True)
        or strategies[0] != strategies[1],
        "removes the device plugin": turned(f"{PLUGIN.key}.enabled") == (True, False),
        "takes the NVIDIA runtime away": turned(f"{TOOLKIT.key}.enabled") == (True, False),
        "changes how containers get their GPUs": differ("cdi.enabled", "cdi.nriPluginEnabled", "operator.runtimeClass"),
        "removes NFD, whose labels keep the operator's pods on the nodes": bool(
            get(old.values, "nfd.enabled", True) and not get(new.values, "nfd.enabled", True)
        ),
        "restarts what serves virtual machines": bool(get(old.spec, "sandboxWorkloads.enabled"))
        and differ("vgpuManager", "vgpuDeviceManager", "vfioManager", "sandboxDevicePlugin.enabled"),
    }


def _drivers(side: Side) -> list[Obj]:
    return [{**spec, "upgradePolicy": None} for spec in search("[?kind=='NVIDIADriver'].spec", side.objects)]


def _workload(side: Side, node: Obj) -> tuple[str, str | None]:
    """Containers, unless sandbox workloads are on. Then the node's label decides, or else the default."""
    sandbox = get(side.spec, "sandboxWorkloads", {})
    chosen = labels_of(node).get("nvidia.com/gpu.workload.config") or sandbox.get("defaultWorkload") or "container"
    return (chosen, sandbox.get("mode")) if sandbox.get("enabled") and chosen != "container" else ("container", None)


def _config_key(node: Obj) -> str | None:
    return labels_of(node).get("nvidia.com/device-plugin.config")


def _offer(side: Side, label: str | None) -> Any:
    """The part of the plugin's config that decides a node's resources. A ConfigMap of the user's goes by its name."""
    name, key = get(side.spec, "devicePlugin.config.name"), label or get(side.spec, "devicePlugin.config.default")
    if name and not get(side.values, "devicePlugin.config.create"):
        return name, key
    entries = get(side.values, "devicePlugin.config.data", {}) if name else {}
    text = entries.get(key or "default", next(iter(entries.values())) if len(entries) == 1 and not key else "")
    with suppress(UnreadableError):
        config: Obj = next(iter(documents(str(text))), {})
        return [get(config, part) or None for part in _SHAPES_RESOURCES]
    return text
