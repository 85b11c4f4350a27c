"""What a host's facts show to be wrong, whatever the cluster and the values are. One rule for each cause."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator

from .._findings import ERROR, INFO, WARNING, Finding
from .._health import counters
from .._model.gpu import Gpu
from .model import HOST, NONE, HostFacts

_REBOOT = "drain and reboot the node, which interrupts its work"


def faults(facts: HostFacts) -> list[Finding]:
    """Causes come before what they explain."""
    found = [finding for rule in _RULES for finding in rule(facts)]
    if facts.driver.error and not any(finding.severity == ERROR for finding in found):
        found.append(_broken_driver(facts))
    return found


def counted(facts: HostFacts) -> list[Finding]:
    """What the GPUs' health counters show."""
    return counters.judge(
        {
            f"GPU {gpu.pci_address}": {**(gpu.counters or {}), counters.ECC_TOTAL: str(gpu.ecc_errors or 0)}
            for gpu in facts.container_gpus
            if not gpu.lost
        }
    )


def lost_or_logged(facts: HostFacts) -> list[Finding]:
    """The faults of hardware that no pod can see."""
    xids = {f"GPU {gpu.pci_address}": gpu.xids or () for gpu in facts.container_gpus if not gpu.lost}
    return [*_lost(facts), *counters.judge_xids(xids)]


def self_tested(gpus: list[Gpu], passed: str, not_run: str) -> Iterator[Finding]:
    outcomes = {gpu.pci_address: gpu.self_test or not_run for gpu in gpus}
    failed = [
        f"GPU {address}: {outcome}"
        for address, outcome in outcomes.items()
        if outcome != passed and not outcome.startswith(not_run)
    ]
    if failed:
        summary = "CUDA fails on the host itself, so the GPU or its driver is at fault, not Kubernetes"
        yield Finding("gpu-self-test-failed", summary, "read the Xid lines in dmesg, and run `dcgmi diag -r 3`", failed)
    elif set(outcomes.values()) == {passed}:
        summary = "CUDA works on the host itself, on every GPU"
        yield Finding(
            "gpu-self-test-passed",
            summary,
            "if pods fail, look at the runtime, the toolkit and the image",
            severity=INFO,
        )


def _each(facts: HostFacts, describe: Callable[[Gpu], object]) -> list[str]:
    return [f"GPU {gpu.pci_address}: {describe(gpu)}" for gpu in facts.container_gpus if describe(gpu)]


def _mismatch(facts: HostFacts) -> Iterator[Finding]:
    driver = facts.driver
    differ = driver.version and driver.library_version not in (None, driver.version)
    if driver.source == HOST and (differ or "library version mismatch" in (driver.error or "")):
        seen = [
            f"the module is {driver.version}, and libnvidia-ml is {driver.library_version}"
            if differ
            else f"nvidia-smi: {driver.error}"
        ]
        yield Finding(
            "driver-library-mismatch", "the loaded NVIDIA module and its libraries differ in version", _REBOOT, seen
        )
    elif driver.upgrades_unattended:
        summary = "unattended-upgrades can replace the driver's libraries under the loaded module"
        yield Finding(
            "driver-upgrades-unattended", summary, "hold the NVIDIA packages with `apt-mark hold`", severity=WARNING
        )


def _flavour(facts: HostFacts) -> Iterator[Finding]:
    loaded = facts.driver.flavour
    seen = _each(
        facts, lambda gpu: gpu.needs_flavour not in (None, loaded) and f"it needs the {gpu.needs_flavour} module"
    )
    if loaded and seen and facts.driver.source == HOST:
        fix = "install the other flavour of the driver, which needs a reboot"
        yield Finding("driver-wrong-flavour", f"the {loaded} kernel module cannot run this GPU", fix, seen)


def _address_space(facts: HostFacts) -> Iterator[Finding]:
    seen = _each(
        facts, lambda gpu: gpu.has_address_space is False and gpu.lost is not False and "a BAR is not assigned"
    )
    if seen:
        fix = (
            "turn on 64-bit MMIO (above 4G decoding) in the firmware or the VM, with room for all GPUs; that "
            "needs a reboot"
        )
        yield Finding("gpu-bar-unassigned", "a GPU got no PCI address space", fix, seen)


def _lost(facts: HostFacts) -> Iterator[Finding]:
    seen = _each(facts, lambda gpu: gpu.lost and "not in nvidia-smi" + (f", after Xid {gpu.xids}" if gpu.xids else ""))
    if seen:
        yield Finding(
            "gpu-lost",
            "a GPU is on the bus, but the driver has lost it",
            f"{_REBOOT}; if it recurs, have the hardware checked",
            seen,
        )


def _fabric(facts: HostFacts) -> Iterator[Finding]:
    fabric, version = facts.fabric, facts.driver.version
    states = {gpu.fabric_state for gpu in facts.container_gpus}
    if facts.driver.source != HOST or states == {"Completed"}:
        return
    seen = _each(facts, lambda gpu: gpu.fabric_state not in (None, "Completed") and f"fabric state {gpu.fabric_state}")
    if fabric.nvswitches and version and fabric.manager_version not in (None, version):
        seen.insert(0, f"Fabric Manager is {fabric.manager_version}, and the driver {version}")
    elif fabric.nvswitches and fabric.manager_running is False:
        seen.insert(0, f"{fabric.nvswitches} NVSwitches, and nvidia-fabricmanager is not running")
    if seen:
        fix = "install and start nvidia-fabricmanager, in exactly the driver's version"
        yield Finding("fabric-manager-down", "CUDA cannot start, because the NVSwitch fabric is not up", fix, seen)


def _rival_drivers(facts: HostFacts) -> Iterator[Finding]:
    if facts.kernel.nouveau and not facts.driver.version:
        fix = "blacklist nouveau, rebuild the initramfs and reboot" + (
            ", if the operator fails to unload it" if facts.driver.source == NONE else ""
        )
        yield Finding(
            "nouveau-loaded",
            "nouveau holds the GPUs",
            fix,
            ["/proc/modules"],
            severity=ERROR if facts.driver.source == HOST else WARNING,
        )
    bound = [f"GPU {gpu.pci_address} is bound to {gpu.kernel_driver}" for gpu in facts.gpus if gpu.is_set_aside]
    if facts.container_gpus and (bound or facts.kernel.vfio_claims_gpus):
        seen = bound or ["the kernel's command line or modprobe.d gives vfio-pci an NVIDIA ID, for the next boot"]
        fix = "if they are meant for containers, remove the binding and reboot"
        yield Finding("gpu-bound-to-vfio", "GPUs are set aside for virtual machines", fix, seen, severity=WARNING)


def _broken_driver(facts: HostFacts) -> Finding:
    """The operator's driver may be half way up, and the wait for it will tell."""
    answered = bool(facts.container_gpus) and all(gpu.lost is False for gpu in facts.container_gpus)
    error, severity = facts.driver.error or "", ERROR if facts.driver.source == HOST and not answered else WARNING
    seen = [f"nvidia-smi: {error}"]
    if facts.kernel.refuses_unsigned and not facts.driver.version:
        seen.append("the module is not loaded, and the kernel refuses unsigned ones")
    fix = "repair the driver, or remove it so that the operator brings one; either can need a reboot"
    return Finding("driver-broken", "the host has an NVIDIA driver that does not work", fix, seen, severity=severity)


_RULES: tuple[Callable[[HostFacts], Iterable[Finding]], ...] = (
    _mismatch,
    _flavour,
    _address_space,
    lost_or_logged,
    _fabric,
    counted,
    _rival_drivers,
)
