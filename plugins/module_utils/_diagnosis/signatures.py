"""Causes that a container's log gives away. A new cause is one row. The first that fits wins."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Signature:
    """`failures` is how often the container must have failed before the cause counts as lasting."""

    code: str
    container: str
    pattern: str
    summary: str
    fix: str
    failures: int = 1

    def line_in(self, container: str, log: str) -> str | None:
        found = re.fullmatch(self.container, container) and re.search(f"^.*(?:{self.pattern}).*$", log, re.MULTILINE)
        return found[0].strip() if found else None


_DRIVER = "nvidia-driver-ctr"
_CUDA = r"vectoradd-\d+|cuda-validation"
_NOT_INJECTING = "the NVIDIA runtime is not injecting the driver into containers"
_CHECK_HANDLER = (
    "check that the runtime's nvidia handler runs nvidia-container-runtime; `ansible-playbook "
    "gpuops.bringup.site --limit` on the node sets that"
)

SIGNATURES = (
    Signature(
        "driver-secure-boot",
        _DRIVER,
        "not signed by a key that is trusted|Loading of unsigned module is rejected",
        "the kernel refuses the driver's unsigned module",
        "install a signed driver on the host, or turn Secure Boot off; both need a reboot",
    ),
    Signature(
        "driver-no-package-access",
        _DRIVER,
        "Certificate verification failed|SSL certificate problem",
        "the driver container does not trust the certificate of its package repositories",
        "set gpu_proxy.ca_file to the CA of the proxy, or of the package mirror",
        failures=2,
    ),
    Signature(
        "driver-no-package-access",
        _DRIVER,
        "Temporary failure resolving|Could not (resolve '|resolve host|connect to)|Failed to download "
        "metadata|407 +Proxy Auth",
        "the driver container cannot reach its package repositories",
        "set gpu_proxy, or check it; with no way out, use gpu_mirror.package_files or a precompiled driver",
        failures=2,
    ),
    Signature(
        "driver-kernel-headers",
        _DRIVER,
        "Could not resolve Linux kernel version",
        "the driver container finds no headers for the running kernel",
        "boot a kernel that the repositories still carry (a reboot), or install the driver on the host",
        failures=2,
    ),
    Signature(
        "runtime-wrong-socket",
        "nvidia-container-toolkit-ctr",
        "unable to dial.*no such file or directory",
        "the operator's toolkit looks for containerd in the wrong place",
        "set CONTAINERD_SOCKET in toolkit.env to the socket that the kubelet uses",
        failures=2,
    ),
    Signature(
        "runtime-not-injecting",
        "toolkit-validation",
        "nvidia-smi.*executable file not found",
        _NOT_INJECTING,
        _CHECK_HANDLER,
        failures=2,
    ),
    Signature(
        "plugin-config-invalid",
        "nvidia-device-plugin(-ctr)?|gpu-feature-discovery",
        "unable to load config",
        "the device plugin refuses its config",
        "correct devicePlugin.config; for no sharing, drop the sharing block",
    ),
    Signature(
        "driver-library-mismatch",
        ".*",
        "[Dd]river/library version mismatch",
        "the loaded NVIDIA module and its libraries differ in version",
        "drain and reboot the node, which interrupts its work",
    ),
    Signature(
        "fabric-manager-down",
        _CUDA,
        "system not yet initialized",
        "CUDA cannot start, because the NVSwitch fabric is not up",
        "install and start nvidia-fabricmanager, in exactly the driver's version",
        failures=5,
    ),
    Signature(
        "driver-too-old",
        _CUDA,
        "unsatisfied condition: cuda|forward compatibility was attempted",
        "the driver is too old for the image's CUDA",
        "upgrade the driver, which interrupts work; or set gpu_verify_image to an older build",
    ),
    Signature(
        "runtime-not-injecting",
        _CUDA,
        "driver version is insufficient|no CUDA-capable device",
        "the container was given a GPU, but sees no usable driver or device",
        f"{_CHECK_HANDLER}; with cdi.enabled, the runtime must have CDI on; the driver must suit the image's CUDA",
        failures=2,
    ),
    Signature(
        "gpu-wrong-result",
        _CUDA,
        "Result verification failed",
        "a GPU computed a wrong result",
        "cordon the node, and have its hardware checked (`dcgmi diag -r 3`, Xid lines in dmesg)",
    ),
)
