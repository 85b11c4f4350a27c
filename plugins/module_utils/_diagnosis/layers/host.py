"""The hardware, the kernel, and a host's own driver."""

from __future__ import annotations

from typing import Iterator

from ..._cluster import nodes
from ..._cluster.objects import Obj, name_of
from ..._findings import Finding
from ..._health import counters
from ..._host.faults import faults
from .. import lines
from ..signature import ANY, CUDA, DRIVER, Signature
from ..snapshot import Snapshot

_REBOOT = "drain and reboot the node, which interrupts its work"
_FABRIC = (
    "CUDA cannot start, because the NVSwitch fabric is not up",
    "install and start nvidia-fabricmanager, in exactly the driver's version",
)

_LOST = Signature(
    "gpu-lost",
    ANY,
    r"GPU has fallen off the bus|Xid=79\b|GPU is lost|Unable to determine the device handle for GPU"
    r"|unable to get device link information(?!: error calling nvml.Init)",
    "GPU has fallen off the bus",
    "a GPU is on the bus, but the driver has lost it",
    f"{_REBOOT}; if it recurs, have the hardware checked",
    lingers=True,
)

SIGNATURES = (
    Signature(
        "driver-secure-boot",
        DRIVER,
        "not signed by a key that is trusted|Loading of unsigned module is rejected|Key was rejected by "
        "service|Required key not available",
        "The kernel module failed to load, because it was not signed by a key that is trusted by the kernel",
        "the kernel refuses the driver's unsigned module",
        "install a signed driver on the host, or turn Secure Boot off; both need a reboot",
    ),
    Signature(
        "driver-wrong-flavour",
        ANY,
        "requires use of the NVIDIA open kernel modules|is not supported by open|because it does not include "
        "the required GPU",
        "installed in this system requires use of the NVIDIA open kernel modules",
        "this flavour of the kernel module cannot run the GPU",
        "set driver.kernelModuleType to the other one, or install that on the host; the driver reloads",
    ),
    Signature(
        "gpu-bar-unassigned",
        ANY,
        "PCI I/O region assigned to your NVIDIA device is invalid",
        "NVRM: This PCI I/O region assigned to your NVIDIA device is invalid",
        "a GPU got no PCI address space",
        "turn on 64-bit MMIO in the firmware or the VM, with room for all GPUs; that needs a reboot",
    ),
    Signature(
        "nouveau-loaded",
        f"{DRIVER}|k8s-driver-manager",
        "(?i)nouveau kernel driver is currently in use|failed to unload nouveau",
        "The Nouveau kernel driver is currently in use by your system",
        "nouveau holds the GPUs",
        "blacklist nouveau, rebuild the initramfs and reboot",
    ),
    _LOST,
    Signature(
        "driver-library-mismatch",
        ANY,
        "(?i)driver/library version mismatch|unsupported display driver / cuda driver combination",
        "Failed to initialize NVML: Driver/library version mismatch",
        "the loaded NVIDIA module and its libraries differ in version",
        _REBOOT,
        lingers=True,
    ),
    Signature(
        "fabric-manager-down",
        ANY,
        "do(es)?n't match with driver version",
        "fabric manager NVIDIA GPU driver interface version 530.30.02 don't match with driver version 530.41.03",
        *_FABRIC,
        lingers=True,
    ),
    Signature(
        "fabric-manager-down",
        CUDA,
        "system not yet initialized",
        "error code system not yet initialized",
        *_FABRIC,
        failures=5,
    ),
    Signature(
        "gpu-wrong-result",
        CUDA,
        "Result verification failed|uncorrectable ECC error",
        "Result verification failed at element 0!",
        "a GPU computed a wrong result",
        "cordon the node, and have its hardware checked (`dcgmi diag -r 3`, Xid lines in dmesg)",
    ),
)


def on_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    facts = snapshot.hosts.get(name_of(node))
    yield from (finding for finding in faults(facts) if finding.code not in counters.CODES) if facts else ()
    offered, capacity = nodes.allocatable(node), nodes.capacity(node)
    if 0 < offered < capacity:
        seen = [f"node {name_of(node)}: allocatable {offered}, capacity {capacity}"]
        plugins = snapshot.plugins_on(name_of(node))
        log = "\n".join(
            snapshot.log(pod, status) for pod in plugins for status in pod["status"].get("containerStatuses", ())
        )
        marked = [lines.shortened(line) for line in log.splitlines() if "marking device as unhealthy" in line]
        seen += [f"the device plugin: {line}" for line in marked[-3:]]
        fix = "look for the missing GPU in `nvidia-smi`, and in Xid lines of dmesg"
        lost = _LOST.line_in("plugin", "\n".join(marked))
        yield _LOST.finding(*seen) if lost else Finding("gpu-count-mismatch", "not all GPUs are allocatable", fix, seen)
