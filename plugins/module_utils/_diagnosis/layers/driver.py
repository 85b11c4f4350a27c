"""The operator's driver."""

from __future__ import annotations

from typing import Iterator

from ..._cluster.objects import Obj, condition, labels_of, name_of, search
from ..._findings import Finding
from ..signature import ANY, DRIVER, Signature
from ..snapshot import Snapshot

_UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"

SIGNATURES = (
    Signature(
        "driver-in-use",
        f"{DRIVER}|k8s-driver-manager",
        "Could not unload NVIDIA driver kernel modules|(?i:failed to unload .*driver)|module is already "
        "loaded with refcount [1-9].*\n(?s:.*)Unable to cleanup",
        "Could not unload NVIDIA driver kernel modules, driver is in use",
        "a driver that is in use is in the way of the operator's",
        "with a host driver, set driver.enabled: false; otherwise end what holds /dev/nvidia*, which interrupts it",
        failures=2,
    ),
    Signature(
        "driver-build-failed",
        DRIVER,
        "unrecognized command.line option",
        "cc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'",
        "the driver image's compiler is too old for this kernel",
        "use a later chart or driver.version, or a precompiled driver",
    ),
    Signature(
        "driver-build-failed",
        DRIVER,
        r"(?m)^\S+\.[ch]:\d+:\d+: error: |ERROR: modpost: ",
        "nv.c:10:5: error: implicit declaration of function",
        "the driver does not compile for this kernel",
        "use a driver.version that supports the kernel, or boot an earlier kernel",
    ),
    Signature(
        "driver-no-package-access",
        DRIVER,
        "Certificate verification failed|SSL certificate problem",
        "Certificate verification failed: The certificate is NOT trusted",
        "the driver container does not trust the certificate of its package repositories",
        "set gpu_proxy.ca_file to the CA of the proxy, or of the package mirror",
        failures=2,
    ),
    Signature(
        "driver-no-package-access",
        DRIVER,
        "Temporary failure resolving|Could not (resolve '|resolve host|connect to)|Failed to download "
        "metadata|407 +Proxy Auth",
        "Temporary failure resolving 'security.ubuntu.com'",
        "the driver container cannot reach its package repositories",
        "set gpu_proxy, or check it; with no way out, use gpu_mirror.package_files or a precompiled driver",
        failures=2,
    ),
    Signature(
        "driver-kernel-headers",
        DRIVER,
        "Could not resolve Linux kernel version|Unable to locate package linux-headers|Unable to find a match: kernel-",
        "Could not resolve Linux kernel version",
        "the driver container finds no headers for the running kernel",
        "boot a kernel that the repositories still carry (a reboot), or install the driver on the host",
        failures=2,
    ),
    Signature(
        "driver-not-loaded",
        ANY,
        "nvml error: driver not loaded|couldn't communicate with the NVIDIA driver",
        "nvidia-container-cli: initialization error: nvml error: driver not loaded",
        "the NVIDIA kernel module is not loaded",
        "run `nvidia-smi` and `lspci -nnk -d 10de:` on the host: the GPU may be bound to another driver",
        failures=5,
    ),
)


def on_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    labels, spec = labels_of(node), snapshot.policy.get("spec", {})
    waits = [
        pod
        for pod in snapshot.pods_on(name_of(node))
        if search("status.initContainerStatuses[?name=='driver-validation' && !ready]", pod)
    ]
    facts = snapshot.hosts.get(name_of(node))
    if search("driver.enabled", spec) is False and waits:
        log = snapshot.log(waits[0], search("status.initContainerStatuses[?name=='driver-validation'] | [0]", waits[0]))
        if (facts and facts.driver.source == "none") or "failed to validate the driver, retrying" in log:
            fix = (
                "install a driver on the host, with nvidia-smi in /usr/bin; or set driver.enabled: true in "
                "gpu_operator_values"
            )
            seen = [
                f"pod {name_of(waits[0])} waits in driver-validation",
                "the ClusterPolicy has driver.enabled: false",
            ]
            yield Finding(
                "driver-missing", "the operator finds no driver on the host, and is set to bring none", fix, seen
            )
    if labels.get(_UPGRADE_STATE) == "upgrade-failed":
        fix = f"clear the cause, then label the node {_UPGRADE_STATE}=upgrade-required"
        yield Finding(
            "driver-upgrade-failed",
            "the operator gave up upgrading the driver",
            fix,
            [f"{_UPGRADE_STATE}=upgrade-failed"],
        )


def unselected(snapshot: Snapshot, node: Obj) -> Finding | None:
    """In NVIDIADriver mode, for a node that has no driver DaemonSet."""
    if not search("spec.driver.useNvidiaDriverCRD", snapshot.policy) or not snapshot.knows("NVIDIADriver"):
        return None
    drivers = [
        item
        for item in snapshot.all("NVIDIADriver")
        if (item["spec"].get("nodeSelector") or {}).items() <= labels_of(node).items()
    ]
    failures = [
        f"NVIDIADriver {name_of(item)}: {condition(item, 'Error').get('message')}"
        for item in drivers
        if condition(item, "Error").get("status") == "True"
    ]
    if drivers and not failures:
        return None
    summary = "the NVIDIADriver for the node is refused" if drivers else "no NVIDIADriver selects the node"
    return Finding(
        "driver-not-selected", summary, "see that exactly one NVIDIADriver's nodeSelector fits each GPU node", failures
    )
