"""The operator's driver."""

from __future__ import annotations

import re
from typing import Iterator

from ..._cluster import nodes
from ..._cluster.objects import Obj, condition, is_ready, labels_of, name_of, search
from ..._findings import Finding
from ..signature import ANY, DRIVER, Signature
from ..snapshot import Snapshot

_UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"

SIGNATURES = (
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
        r"\.[ch]:\d{1,6}:\d{1,4}: error: |ERROR: modpost: ",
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
        "Temporary failure resolving|Could not (resolve '|resolve host|connect to)|407 {1,2}Proxy Auth"
        "|Failed to update package cache|failed to reach RHEL package repositories"
        "|Failed to download metadata for repo (?!.{0,60}(-eus-|rhocp-))",  # It only tries those, and goes on.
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
        "driver-no-package-access",
        DRIVER,
        "RHEL entitlement may be improperly deployed",
        "FATAL: failed to install elfutils packages. RHEL entitlement may be improperly deployed.",
        "the driver container has no access to RHEL's packages",
        "give the node a subscription, or set driver.repoConfig to a mirror; or install the driver on the host",
        failures=2,
    ),
    Signature(
        "gpu-not-initialized",
        f"{DRIVER}|driver-validation",
        "RmInitAdapter failed|No devices were found",
        "Startup probe failed: No devices were found",
        "the driver is loaded, and cannot start the GPU",
        "read the NVRM lines of dmesg; Blackwell needs driver.kernelModuleType: open, and a VM needs 64-bit MMIO",
        failures=2,
        lingers=True,
    ),
    Signature(  # The driver container says this on its way out of other failures, too.
        "driver-in-use",
        f"{DRIVER}|k8s-driver-manager",
        "Could not unload NVIDIA driver kernel modules|failed to unload driver|Unable to cleanup driver modules",
        "Could not unload NVIDIA driver kernel modules, driver is in use",
        "a driver that is in use is in the way of the operator's",
        "with a host driver, set driver.enabled: false; otherwise end what holds /dev/nvidia*, which interrupts it",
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


def on_node(_snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    if labels_of(node).get(_UPGRADE_STATE) == "upgrade-failed":
        fix = f"clear the cause, then label the node {_UPGRADE_STATE}=upgrade-required"
        yield Finding(
            "driver-upgrade-failed",
            "the operator gave up upgrading the driver",
            fix,
            [f"{_UPGRADE_STATE}=upgrade-failed"],
        )


def unready_pods(snapshot: Snapshot, node: Obj) -> list[Obj]:
    return [
        pod
        for pod in snapshot.operands_on(name_of(node))
        if not is_ready(pod) and search("spec.containers[?name=='nvidia-driver-ctr']", pod)
    ]


def for_another_os(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    """However the driver then fails, this is why."""
    for pod in unready_pods(snapshot, node):
        image, own = search("spec.containers[?name=='nvidia-driver-ctr'].image | [0]", pod) or "", nodes.os_tag(node)
        if own and image.rpartition("-")[2] in snapshot.systems - {own}:
            yield Finding(
                "driver-mixed-os",
                "the node got the driver image for another node's operating system",
                "use NVIDIADriver mode (driver.nvidiaDriverCRD.enabled: true), or install the driver on the hosts",
                [f"node {name_of(node)} runs {own}, and pod {name_of(pod)} has {image}"],
            )


def missing(snapshot: Snapshot, node: Obj) -> Finding | None:
    """With a driver of its own on the way, the validator says the very same."""
    if search("spec.driver.enabled", snapshot.policy) is not False:
        return None
    facts = snapshot.hosts.get(name_of(node))
    for pod in snapshot.operands_on(name_of(node)):
        status = search("status.initContainerStatuses[?name=='driver-validation' && !ready] | [0]", pod)
        if status and (
            (facts and facts.driver.source == "none")
            or re.search("(failed to validate the driver|command failed), retrying", snapshot.log(pod, status))
        ):
            return Finding(
                "driver-missing",
                "the operator finds no driver on the host, and is set to bring none",
                "install a driver on the host, with nvidia-smi in /usr/bin; or set driver.enabled: true in "
                "gpu_operator_values",
                [f"pod {name_of(pod)} waits in driver-validation", "the ClusterPolicy has driver.enabled: false"],
            )
    return None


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
