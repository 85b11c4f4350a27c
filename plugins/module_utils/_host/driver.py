"""The driver: whose it is, and whether its parts agree."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .._command import execute
from .._model.gpu import OPEN, PROPRIETARY
from . import systemd
from .files import find_program, listing, read
from .model import HOST, OPERATOR, Driver, Fabric

OPERATOR_ROOT = "run/nvidia/driver"
_LIBRARY_FOLDERS = (f"usr/lib/{os.uname().machine}-linux-gnu", "usr/lib64", "usr/local/nvidia/lib64", "usr/lib")
_VERSION = re.compile(r"\d{3}\.\d+(\.\d+)?")
_FABRIC_MANAGER = "nvidia-fabricmanager.service"


def observe(root: Path, nvidia_smi: str | None) -> Driver:
    banner = read(root / "proc/driver/nvidia/version").partition("\n")[0]
    driver = _find(root, nvidia_smi, read(root / "sys/module/nvidia/version") or _version_in(banner))
    driver.flavour = (OPEN if "Open Kernel Module" in banner else PROPRIETARY) if banner else None
    management = library(home(root, driver), "libnvidia-ml.so.1")
    driver.library_version = _version_in(os.readlink(management)) if management and management.is_symlink() else None
    driver.upgrades_unattended = driver.source == HOST and _upgrades_unattended(root)
    return driver


def home(root: Path, driver: Driver) -> Path:
    return root / OPERATOR_ROOT if driver.source == OPERATOR else root


def library(base: Path, name: str) -> Path | None:
    return next((base / folder / name for folder in _LIBRARY_FOLDERS if os.path.lexists(base / folder / name)), None)


def environment(root: Path, driver: Driver) -> dict[str, str]:
    """An nvidia-smi under another root runs from here if it is handed its own library."""
    base = home(root, driver)
    found = library(base, "libnvidia-ml.so.1")
    elsewhere = base != Path("/") or "/usr/local/nvidia/" in str(found)
    return {"LD_PRELOAD": str(found)} if found and elsewhere else {}


def fabric(root: Path, nvswitches: int) -> Fabric:
    program = find_program(root, "nv-fabricmanager")
    if not (program or nvswitches):
        return Fabric()
    version = _version_in(execute(str(program), "--version", seconds=5).output) if program else None
    state = systemd.show(_FABRIC_MANAGER, "ActiveState").get("ActiveState") if root == Path("/") else None
    running = (state == "active") if state else (None if program else False)
    return Fabric(nvswitches, version, running)


def _find(root: Path, nvidia_smi: str | None, version: str | None) -> Driver:
    """The operator's driver is looked for first: it must never pass for the host's own."""
    from_operator = find_program(root / OPERATOR_ROOT, "nvidia-smi")
    if from_operator:
        return Driver(OPERATOR, version, nvidia_smi or str(from_operator))
    from_host = nvidia_smi or find_program(
        root, "nvidia-smi", "usr/local/nvidia/bin", "home/kubernetes/bin/nvidia/bin", "usr/lib/wsl/lib"
    )
    if from_host:
        return Driver(HOST, version, str(from_host))
    if version is None:
        return Driver()
    if os.path.isdir(root / "run/nvidia/validations"):  # Its pod loads the module before it shares its files.
        return Driver(OPERATOR, version)
    return Driver(HOST, version, error="the nvidia module is loaded, but nvidia-smi is not installed")


def _version_in(text: str) -> str | None:
    found = _VERSION.search(text)
    return found[0] if found else None


def _upgrades_unattended(root: Path) -> bool:
    """Are there packages of the driver that apt upgrades by itself?"""
    settings = re.sub(r"(?m)^\s*(//|#).*", "", "\n".join(map(read, listing(root / "etc/apt/apt.conf.d"))))
    on = re.findall(r'Periodic::Unattended-Upgrade\s+"(\w+)"', settings)[-1:] not in ([], ["0"])
    if not on or re.search(r"Package-Blacklist[^}]*nvidia", settings) or not find_program(root, "unattended-upgrade"):
        return False
    return bool(
        re.search(
            r"(?m)^Package: (libnvidia-compute|libnvidia-ml).*\nStatus: install ok installed",
            read(root / "var/lib/dpkg/status"),
        )
    )
