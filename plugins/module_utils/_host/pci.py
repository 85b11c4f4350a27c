"""NVIDIA's devices on the PCI bus, which show with no driver."""

from __future__ import annotations

import os
from pathlib import Path

from .._model.gpu import OPEN, PROPRIETARY, Gpu
from .files import listing, read

# Device IDs rise with each generation.
MAXWELL, TURING, BLACKWELL = 0x1340, 0x1E00, 0x2900
_GRACE_HOPPER = (0x2342, 0x2348)
_DISPLAY, _BRIDGE = "0x03", "0x0680"


def observe(root: Path) -> tuple[list[Gpu], int]:
    """The GPUs, and the number of NVSwitches. Audio and USB functions are neither."""
    devices = [device for device in listing(root / "sys/bus/pci/devices") if read(device / "vendor") == "0x10de"]
    classes = [read(device / "class") for device in devices]
    gpus = [_gpu(device) for device, kind in zip(devices, classes) if kind.startswith(_DISPLAY)]
    return gpus, sum(kind.startswith(_BRIDGE) for kind in classes)


def number(gpu: Gpu) -> int | None:
    return int(gpu.device_id, 16) if gpu.device_id else None


def _gpu(device: Path) -> Gpu:
    link = device / "driver"
    gpu = Gpu(device.name, device_id=read(device / "device") or None)
    gpu.kernel_driver = Path(os.readlink(link) if link.is_symlink() else read(link)).name or None
    model = number(gpu)
    if model:
        gpu.needs_flavour = (
            PROPRIETARY if model < TURING else OPEN if model >= BLACKWELL or model in _GRACE_HOPPER else None
        )
    # A line has start, end and flags. The driver needs the registers, and a window on the memory.
    regions = [line.split() for line in read(device / "resource").splitlines()[:6]]
    if regions and gpu.device_id != "0x2e12":  # GB10 shares the system's memory.
        gpu.has_address_space = sum(bool(int(start, 16) and int(flags, 16) & 0x200) for start, _, flags in regions) > 1
    return gpu
