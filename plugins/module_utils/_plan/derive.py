"""The values that suit a fleet. They are derived at the first install, and then kept."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from .._cluster import nodes
from .._cluster.objects import Obj, is_ready
from .._diagnosis.snapshot import is_nfd
from .._host.kubelet import CONTAINERD
from .._host.platforms import STANDARD
from .._metrics.monitor import Monitors, values_for
from .._release.site import Site
from .._values.tree import Values, env_list, get, merge, nest
from .machine import Machine

MONITOR = "dcgmExporter.serviceMonitor"
OPERAND_TOLERATIONS = "daemonsets.tolerations"
NFD_TOLERATIONS = "node-feature-discovery.worker.tolerations"


def derive(
    machines: Sequence[Machine], site: Site, defaults: Values, user: Values, monitors: Monitors | None = None
) -> Values:
    """Where one value follows from another, the user's setting of that other one counts."""
    toolkit = not all(machine.has_driver and machine.has_toolkit and machine.can_be_configured for machine in machines)
    from_operator = get(user, "toolkit.enabled", toolkit)
    nfd = not any(map(is_nfd, site.daemonsets))
    flat: Values = {
        "driver.enabled": not all(machine.has_driver for machine in machines),
        "toolkit.enabled": toolkit,
        "nfd.enabled": nfd,
    }
    if not all(machine.gets_cdi(from_operator=from_operator) for machine in machines):
        flat["cdi.enabled"] = False
    settings = dict(Counter(tuple(_toolkit_env(machine).items()) for machine in machines).most_common(1)[0][0])
    if any(machine.has_older_config for machine in machines):
        settings.setdefault("RUNTIME_CONFIG_SOURCE", "file")
    if from_operator and settings:
        flat["toolkit.env"] = env_list(settings)
    if any(machine.has_mig for machine in machines):
        flat["migManager.enabled"] = False
    if monitors and get(user, "dcgmExporter.enabled", True) and get(user, f"{MONITOR}.enabled", True):
        flat[MONITOR] = values_for(monitors, site.namespace)
    paths = [OPERAND_TOLERATIONS, NFD_TOLERATIONS]
    if not _has_room(site, get(defaults, "operator.tolerations", [])):
        paths += [
            "operator.tolerations",
            "node-feature-discovery.master.tolerations",
            "node-feature-discovery.gc.tolerations",
        ]
    for path in paths:
        known = get(defaults, path, [])
        added = _tolerations(machines, known)
        if added and (get(user, "nfd.enabled", nfd) or not path.startswith("node-feature-discovery")):
            flat[path] = [*known, *added]
    return merge(*(nest(path, value) for path, value in flat.items()))


def _toolkit_env(machine: Machine) -> dict[str, str]:
    """Where containerd is, if not in the usual place."""
    if machine.runtime != CONTAINERD:
        return {}
    env = {"CONTAINERD_SOCKET": machine.socket} if machine.socket != STANDARD.socket else {}
    path = machine.facts.runtime.config_path
    if machine.platform is STANDARD and path and path != STANDARD.config_path:
        env["CONTAINERD_CONFIG"] = path
    return {**env, **machine.platform.toolkit_env}


def _has_room(site: Site, tolerations: list[Obj]) -> bool:
    """Is there a node for the operator's own pod, and NFD's master?"""
    return any(
        is_ready(node) and not nodes.is_cordoned(node) and not nodes.untolerated(node, tolerations)
        for node in site.nodes.values()
    )


def _tolerations(machines: Sequence[Machine], known: list[Obj]) -> list[Obj]:
    taints = {
        (taint["key"], taint["effect"]): taint
        for machine in machines
        for taint in nodes.untolerated(machine.node, known)
    }
    return [nodes.toleration_for(taints[key]) for key in sorted(taints)]
