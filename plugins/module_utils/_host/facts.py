"""Everything about a host, in one pass and with the standard library only."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from .._runtime import containerd
from . import exporters, gpus, platforms
from .files import SETTINGS_FOLDER, find_program, host_path, pairs, read
from .model import HOST, OPERATOR, HostFacts, Toolkit

_OPERATOR_RUNTIME = "usr/local/nvidia/toolkit/nvidia-container-runtime"


def gather(root: Path, nvidia_smi: str | None) -> HostFacts:
    platform = platforms.detect(root)
    with ThreadPoolExecutor() as pool:
        runtime = pool.submit(containerd.observe, root, platform)
        units = pool.submit(exporters.find, root)
        found, driver = gpus.observe(root, nvidia_smi)
    release = pairs(read(root / "etc/os-release") or read(root / "usr/lib/os-release"))
    os_tag = release.get("ID", "") + release.get("VERSION_ID", "")
    settings = replace(runtime.result(), has_our_proxy=os.path.exists(root / SETTINGS_FOLDER[1:]))
    return HostFacts(found, driver, _toolkit(root), settings, platform.name, os_tag or None, units.result())


def _toolkit(root: Path) -> Toolkit:
    binary = find_program(root, "nvidia-container-runtime")
    if binary and "/usr/local/nvidia/toolkit/" not in str(binary.resolve()):
        return Toolkit(HOST, host_path(root, binary))
    if (root / _OPERATOR_RUNTIME).exists():
        return Toolkit(OPERATOR, f"/{_OPERATOR_RUNTIME}")
    return Toolkit()
