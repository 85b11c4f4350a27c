"""A host's GPUs and driver. GPUs come from the PCI bus, so they show with no driver."""

from __future__ import annotations

import csv
import os
import re
from pathlib import Path

from .._command import execute
from .files import find_program, pairs, read
from .model import HOST, OPERATOR, Driver, Gpu

_FIELDS = ("pci.bus_id", "uuid", "name", "driver_version", "memory.total")
_UNKNOWN = re.compile(r"\[.*\]|N/A|Not Supported|")
_OPERATOR_ROOT = "run/nvidia/driver"


def observe(root: Path, nvidia_smi: str | None) -> tuple[list[Gpu], Driver]:
    gpus = {gpu.pci_address: gpu for gpu in _on_the_bus(root)}
    driver = _find_driver(root, nvidia_smi)
    if driver.nvidia_smi:
        env = _operator_library(root) if driver.source == OPERATOR else {}
        query = execute(driver.nvidia_smi, f"--query-gpu={','.join(_FIELDS)}", "--format=csv,noheader,nounits", env=env)
        driver.error = query.error.splitlines()[0] if query.error else None
        for row in csv.reader(query.output.splitlines(), skipinitialspace=True):
            if len(row) == len(_FIELDS):
                _add_details(gpus, driver, row)
    return list(gpus.values()), driver


def _operator_library(root: Path) -> dict[str, str]:
    """The operator's nvidia-smi runs from the host if it is handed its own library."""
    folders = ("usr/lib64", f"usr/lib/{os.uname().machine}-linux-gnu")
    libraries = (root / _OPERATOR_ROOT / folder / "libnvidia-ml.so.1" for folder in folders)
    return {"LD_PRELOAD": " ".join(str(library) for library in libraries if library.exists())}


def _add_details(gpus: dict[str, Gpu], driver: Driver, row: list[str]) -> None:
    bus, uuid, name, version, memory = (None if _UNKNOWN.fullmatch(cell) else cell for cell in row)
    if bus:
        address = bus.lower()[-len("0000:00:00.0") :]  # nvidia-smi pads the domain to eight digits.
        gpu = gpus.setdefault(address, Gpu(address))
        gpu.uuid, gpu.name = uuid or gpu.uuid, name or gpu.name
        gpu.memory_mib = int(memory.split()[0]) if memory else None
        driver.version = driver.version or version


def _on_the_bus(root: Path) -> list[Gpu]:
    gpus = []
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        # Class 03 is display controllers: NVIDIA's audio functions and NVSwitches have other classes.
        if read(device / "vendor") == "0x10de" and read(device / "class").startswith("0x03"):
            known = pairs(read(root / "proc/driver/nvidia/gpus" / device.name / "information"), ":")
            link = device / "driver"
            bound = Path(os.readlink(link)).name if link.is_symlink() else None
            gpus.append(
                Gpu(
                    device.name,
                    known.get("Model"),
                    known.get("GPU UUID"),
                    kernel_driver=bound,
                    device_id=read(device / "device") or None,
                )
            )
    return gpus


def _find_driver(root: Path, nvidia_smi: str | None) -> Driver:
    """The operator's driver is looked for first: it must never pass for the host's own."""
    version = read(root / "sys/module/nvidia/version") or None
    from_operator = find_program(root / _OPERATOR_ROOT, "nvidia-smi")
    if from_operator:
        return Driver(OPERATOR, version, nvidia_smi or str(from_operator))
    from_host = nvidia_smi or find_program(root, "nvidia-smi", "usr/local/nvidia/bin")
    if from_host:
        return Driver(HOST, version, str(from_host))
    if version is None:
        return Driver()
    if os.path.isdir(root / "run/nvidia/validations"):  # Its pod loads the module before it shares its files.
        return Driver(OPERATOR, version)
    return Driver(HOST, version, error="the nvidia module is loaded, but nvidia-smi is not installed")
