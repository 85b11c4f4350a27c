"""Does a machine fit the release's values? Where it does not, the finding gives the line to change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Sequence

from .._cluster import nodes
from .._cluster.objects import full_name, labels_of, namespace_of, pod_spec
from .._diagnosis.chain import is_nfd
from .._findings import Finding, listed
from .._host.platforms import STANDARD
from .._release.images import driver_os
from .._release.operands import DISCOVERY, DRIVER, PLUGIN, TOOLKIT
from .._release.site import Site
from .._runtime.containerd import HANDLER
from .._values.plugin import version_of
from .._values.tree import Values, env_of, get
from .derive import NFD_TOLERATIONS, OPERAND_TOLERATIONS
from .machine import Machine

_IN_VALUES = "in gpu_operator_values"
_GB10, _GB10_PLUGIN = "0x2e12", (0, 17, 4)


@dataclass(frozen=True)
class RuntimeStep:
    """The options for `container_toolkit_config`. Without `pending`, it will find nothing to change."""

    runtime_binary: str
    set_as_default: bool
    pending: bool


def runtime_step(machine: Machine, values: Values) -> RuntimeStep | None:
    """None where the operator's toolkit configures the runtime."""
    runtime, binary = machine.facts.runtime, machine.facts.toolkit.runtime_binary
    if TOOLKIT.enabled(values) or not binary:
        return None
    # A sandboxing default, such as Kata or gVisor, is kept: GPU pods then name the runtime class.
    sandboxed = runtime.handlers.get(runtime.default or "", "").startswith("io.containerd.")
    as_default = not get(values, "cdi.enabled") and not sandboxed
    pending = runtime.handlers.get(HANDLER) != binary or (as_default and runtime.default != HANDLER)
    return RuntimeStep(binary, as_default, pending)


def can_edit(machine: Machine) -> bool:
    return machine.on_containerd and not machine.platform.generates_config


def misfits(machine: Machine, site: Site, values: Values) -> Iterator[Finding]:
    facts = machine.facts
    if not DRIVER.enabled(values) and not machine.has_driver:
        fix = f"install the driver on the host, or set driver.enabled: true {_IN_VALUES}"
        yield Finding("driver-missing", "the host has no driver of its own, and the operator is set to bring none", fix)
    if TOOLKIT.enabled(values):
        yield from _socket(machine, values)
    elif not machine.has_toolkit:
        fix = f"install the NVIDIA Container Toolkit on the host, or set toolkit.enabled: true {_IN_VALUES}"
        yield Finding(
            "toolkit-missing", "the host has no container toolkit, and the operator is set to bring none", fix
        )
    elif machine.on_containerd and not can_edit(machine) and HANDLER not in facts.runtime.handlers:
        fix = f"restart {facts.platform} so that it finds the NVIDIA runtime, or set toolkit.enabled: true {_IN_VALUES}"
        seen = [f"{facts.runtime.config_path}, which {facts.platform} generates"]
        yield Finding("runtime-not-configured", "the container runtime has no nvidia handler", fix, seen)
    if (
        get(values, "cdi.enabled")
        and not machine.gets_cdi(from_operator=TOOLKIT.enabled(values))
        and not nodes.allocatable(machine.node)
    ):
        fix = f"use containerd 1.7 or later with enable_cdi = true, or set cdi.enabled: false {_IN_VALUES}"
        yield Finding(
            "runtime-no-cdi",
            "GPUs are handed out through CDI, which this runtime has off",
            fix,
            [machine.kubelet_runtime],
        )
    yield from _plugin_for_gpu(machine, values)
    yield from _taints(machine, site, values)


def mixed_os(machines: Sequence[Machine], site: Site, values: Values) -> list[Finding]:
    """One driver DaemonSet serves one OS: that of the first GPU node by name, even if that one has a host driver."""
    if (
        not DRIVER.enabled(values)
        or get(values, "driver.nvidiaDriverCRD.enabled")
        or get(values, "driver.usePrecompiled")
    ):
        return []
    systems = {name: nodes.os_tag(node) for name, node in site.nodes.items() if nodes.has_gpu(node)}
    systems.update({machine.name: machine.facts.os for machine in machines})
    known = {name: driver_os(system, values) for name, system in systems.items() if system}
    served = {name: system for name, system in known.items() if labels_of(site.nodes[name]).get(DRIVER.label) == "true"}
    first = min(known, default="")
    needy = {machine.name for machine in machines if not machine.has_driver}.union(served)
    odd = [name for name in needy if known.get(name, known.get(first)) != known.get(first)]
    if not odd:
        return []
    finding = Finding(
        "driver-mixed-os",
        "nodes with different operating systems would get one driver image",
        f"use NVIDIADriver mode (driver.nvidiaDriverCRD.enabled: true {_IN_VALUES}), or install the driver on "
        "the hosts",
        [
            f"{known[first]} on {first}, which decides the image",
            *(
                f"{system} on {listed(name for name in odd if known[name] == system)}"
                for system in sorted({known[name] for name in odd})
            ),
        ],
    )
    return [finding.on(machine.name) for machine in machines if machine.name in odd] if site.release else [finding]


def _plugin_for_gpu(machine: Machine, values: Values) -> Iterator[Finding]:
    """GB10 reports no memory, and earlier plugins die of that."""
    if not any("GB10" in (gpu.name or "").split() or gpu.device_id == _GB10 for gpu in machine.facts.container_gpus):
        return
    for operand in (PLUGIN, DISCOVERY):
        if operand.enabled(values) and (version_of(values, operand.key) or _GB10_PLUGIN) < _GB10_PLUGIN:
            summary = f"{operand.key}.version is {get(values, f'{operand.key}.version')}, which crashes on a GB10"
            yield Finding(
                "plugin-too-old",
                summary,
                f"use chart v25.10.0 or later, or set {operand.key}.version: v0.17.4 {_IN_VALUES}",
            )


def _socket(machine: Machine, values: Values) -> Iterator[Finding]:
    given = env_of(values, "toolkit").get("CONTAINERD_SOCKET", STANDARD.socket)
    # On a standard host, a socket that the user names may well be right.
    wrong = given != machine.platform.socket and (machine.platform.generates_config or "k3s" in given or "k0s" in given)
    if machine.on_containerd and wrong and not get(values, "cdi.nriPluginEnabled"):
        fix = f"set CONTAINERD_SOCKET to {machine.platform.socket} in toolkit.env; it holds for every node"
        seen = [f"CONTAINERD_SOCKET is {given}"]
        yield Finding(
            "runtime-wrong-socket", "the operator's toolkit looks for containerd in the wrong place", fix, seen
        )


def _taints(machine: Machine, site: Site, values: Values) -> Iterator[Finding]:
    places = [("the operator's pods", get(values, OPERAND_TOLERATIONS), f"{OPERAND_TOLERATIONS} {_IN_VALUES}")]
    if get(values, "nfd.enabled", True):
        places.append(("NFD", get(values, NFD_TOLERATIONS), f"{NFD_TOLERATIONS} {_IN_VALUES}"))
    elif nodes.has_gpu(machine.node) is None:
        workers = [item for item in site.daemonsets if is_nfd(item) and namespace_of(item) != site.namespace][:1]
        places += [
            ("NFD", pod_spec(item).get("tolerations"), f"the tolerations of DaemonSet {full_name(item)}")
            for item in workers
        ]
    for what, tolerations, setting in places:
        taints = nodes.untolerated(machine.node, tolerations)
        if taints:
            yield nodes.taint_not_tolerated(machine.node, taints, what, setting)
