"""Everything about a host, in one pass and with the standard library only."""

from __future__ import annotations

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .._command import execute
from .._runtime import view
from . import driver as drivers
from . import exporters, gpus, kernel, kubelet, pci, platforms
from .files import find_program, host_path, listing, pairs, read
from .model import HOST, OPERATOR, HostFacts, Toolkit

_OPERATOR_RUNTIME = "usr/local/nvidia/toolkit/nvidia-container-runtime"
_IDENTITY = {"machineID": "etc/machine-id", "systemUUID": "sys/class/dmi/id/product_uuid"}


def gather(root: Path, nvidia_smi: str | None) -> HostFacts:
    platform, driver = platforms.detect(root), drivers.observe(root, nvidia_smi)
    on_the_bus, nvswitches = pci.observe(root)
    with ThreadPoolExecutor(5) as pool:
        found = pool.submit(gpus.complete, root, on_the_bus, driver)
        fabric, toolkit = pool.submit(drivers.fabric, root, nvswitches), pool.submit(_toolkit, root)
        node = kubelet.observe(root, platform)
        runtime = pool.submit(view.observe, root, platform, node)
        rivals = pool.submit(exporters.find, root, node.static_pods)
    release = pairs(read(root / "etc/os-release") or read(root / "usr/lib/os-release"))
    return HostFacts(
        found.result(),
        driver,
        toolkit.result(),
        runtime.result(),
        platform.name,
        release.get("ID", "") + release.get("VERSION_ID", "") or None,
        rivals.result(),
        kernel.observe(root),
        fabric.result(),
        exporters.manifests(root, platform),
        {name: read(root / path).lower() for name, path in _IDENTITY.items()},
    )


def _toolkit(root: Path) -> Toolkit:
    specs = [
        host_path(root, file)
        for folder in ("etc/cdi", "run/cdi")
        for file in listing(root / folder)
        if "nvidia.com/" in read(file)
    ]
    binary = find_program(root, "nvidia-container-runtime")
    if binary and "/usr/local/nvidia/toolkit/" not in str(binary.resolve()):
        version = re.search(
            r"NVIDIA Container Runtime version (\S+)", execute(str(binary), "--version", seconds=5).output
        )
        return Toolkit(HOST, host_path(root, binary), version[1] if version else None, specs)
    if os.path.exists(root / _OPERATOR_RUNTIME):
        return Toolkit(OPERATOR, f"/{_OPERATOR_RUNTIME}", cdi_specs=specs)
    return Toolkit(cdi_specs=specs)
