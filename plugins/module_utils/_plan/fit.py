"""Does a machine fit the release's values? Where it does not, the finding gives the line to change."""

from __future__ import annotations

import re
from typing import Collection, Iterator, Sequence

from .._cluster import nodes
from .._cluster.objects import full_name, labels_of, namespace_of, pod_spec
from .._diagnosis.snapshot import is_nfd
from .._findings import ERROR, WARNING, Finding, listed
from .._host import pci
from .._host.model import NONE
from .._release.images import driver_os
from .._release.operands import ALL, DISCOVERY, DRIVER, MIG_MANAGER, PLUGIN, TOOLKIT, Operand
from .._release.site import Site
from .._values.plugin import version_of
from .._values.tree import Values, get
from . import runtime
from .derive import NFD_TOLERATIONS, OPERAND_TOLERATIONS
from .machine import OFF_THE_PATH, Machine
from .runtime import IN_VALUES

_LAST_BRANCHES = ((pci.MAXWELL, 470), (pci.TURING, 580))  # For GPUs before each generation.
_BLACKWELL_BRANCH = 570
_GB10, _GB10_PLUGIN = "0x2e12", (0, 17, 4)


def misfits(machine: Machine, site: Site, values: Values, starting: Collection[Operand] = ALL) -> Iterator[Finding]:
    """`starting` are the components that this run starts on the node, for the first time or anew."""
    gets_driver = machine.facts.driver.source == NONE or (DRIVER in starting and not machine.has_driver)
    if not DRIVER.enabled(values) and not machine.has_driver and machine.seen:
        fix = f"install the driver on the host, or set driver.enabled: true {IN_VALUES}"
        yield Finding("driver-missing", "the host has no driver of its own, and the operator is set to bring none", fix)
    elif gets_driver and not get(values, "driver.nvidiaDriverCRD.enabled"):
        yield from operators_driver(machine, values)
    if DRIVER in starting and DRIVER.enabled(values) and labels_of(machine.node).get(DRIVER.label) != "false":
        yield from _lost_to_the_driver(machine)
    yield from _lost_to_the_mig_manager(machine, values, ERROR if MIG_MANAGER in starting else WARNING)
    yield from runtime.findings(machine, values, toolkit_starts=TOOLKIT in starting)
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
        f"use NVIDIADriver mode (driver.nvidiaDriverCRD.enabled: true {IN_VALUES}), or install the driver on the hosts",
        [
            f"{known[first]} on {first}, which decides the image",
            *(
                f"{system} on {listed(name for name in odd if known[name] == system)}"
                for system in sorted({known[name] for name in odd})
            ),
        ],
    )
    return [finding.on(machine.name) for machine in machines if machine.name in odd] if site.release else [finding]


def _lost_to_the_driver(machine: Machine) -> Iterator[Finding]:
    """Unless it finds nvidia-smi on the host's path, the driver's pod unloads the module and unbinds vfio-pci."""
    set_aside = [
        f"GPU {gpu.pci_address} is bound to {gpu.kernel_driver}"
        for gpu in machine.facts.gpus
        if "vfio" in (gpu.kernel_driver or "")
    ]
    if set_aside and not machine.has_driver:
        summary = "the operator's driver would take the GPUs that are set aside for virtual machines"
        yield Finding("driver-takes-vfio-gpus", summary, "install the driver on the host, which leaves them", set_aside)
    if machine.has_driver and (machine.facts.driver.nvidia_smi or "").startswith(("/home/kubernetes/", OFF_THE_PATH)):
        summary = "the operator would not find the host's nvidia-smi, and would unload its driver"
        fix = f"set driver.enabled: false {IN_VALUES}, or link nvidia-smi into /usr/bin"
        yield Finding("driver-not-on-path", summary, fix)


def _lost_to_the_mig_manager(machine: Machine, values: Values, severity: str) -> Iterator[Finding]:
    """Whenever it starts, it applies the node's label; and the operator gives a node with none its default."""
    labels = labels_of(machine.node)
    layout = labels.get("nvidia.com/mig.config") or get(values, "migManager.config.default", "all-disabled")
    runs = MIG_MANAGER.enabled(values) and labels.get(MIG_MANAGER.label) != "false"
    if runs and machine.has_mig and layout == "all-disabled":
        fix = (
            f"label the node nvidia.com/mig.config with the profile that it has, or set migManager.enabled: false "
            f"{IN_VALUES}; to give the instances up, turn MIG off on the host"
        )
        summary = "the operator's MIG manager would destroy MIG instances that it did not make"
        yield Finding("mig-made-by-hand", summary, fix, severity=severity)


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
                f"use chart v25.10.0 or later, or set {operand.key}.version: v0.17.4 {IN_VALUES}",
            )


def operators_driver(machine: Machine, values: Values) -> Iterator[Finding]:
    gpus, kernel = machine.facts.container_gpus, machine.facts.kernel
    if kernel.refuses_unsigned and not get(values, "driver.usePrecompiled"):
        fix = (
            "install a signed driver on the host, use signed precompiled drivers, or turn Secure Boot off; that "
            "needs a reboot"
        )
        seen = ["Secure Boot is on" if kernel.secure_boot else "the kernel is locked down, or enforces signatures"]
        yield Finding("driver-secure-boot", "the kernel refuses the driver's unsigned module", fix, seen)
    flavour = get(values, "driver.kernelModuleType", "auto")
    seen = [
        f"GPU {gpu.pci_address} needs {gpu.needs_flavour}"
        for gpu in gpus
        if flavour != "auto" and gpu.needs_flavour not in (None, flavour)
    ]
    if seen:
        yield Finding(
            "driver-wrong-flavour",
            f"the {flavour} kernel module cannot run this GPU",
            f"set driver.kernelModuleType: auto {IN_VALUES}",
            seen,
        )
    branch = re.match(r"\d{3}\b", str(get(values, "driver.version")))
    oldest = min(filter(None, map(pci.number, gpus)), default=pci.TURING)
    last = next((last for newer, last in _LAST_BRANCHES if oldest < newer), None)
    if branch and last and int(branch[0]) > last:
        summary = f"driver {get(values, 'driver.version')} no longer supports this GPU"
        yield Finding(
            "driver-too-new",
            summary,
            f"set driver.version to a {last} release {IN_VALUES}",
            [f"PCI device {oldest:04x}"],
        )
    newest = max(filter(None, map(pci.number, gpus)), default=pci.TURING)
    if branch and newest >= pci.BLACKWELL and int(branch[0]) < _BLACKWELL_BRANCH:
        summary = f"driver {get(values, 'driver.version')} is older than this GPU"
        fix = f"set driver.version to a {_BLACKWELL_BRANCH} release or later {IN_VALUES}"
        yield Finding("driver-too-old", summary, fix, [f"PCI device {newest:04x}"])


def _taints(machine: Machine, site: Site, values: Values) -> Iterator[Finding]:
    places = [("the operator's pods", get(values, OPERAND_TOLERATIONS), f"{OPERAND_TOLERATIONS} {IN_VALUES}")]
    if get(values, "nfd.enabled", True):
        places.append(("NFD", get(values, NFD_TOLERATIONS), f"{NFD_TOLERATIONS} {IN_VALUES}"))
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
