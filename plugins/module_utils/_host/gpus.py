"""A host's GPUs: those on the bus, with what the driver knows about them."""

from __future__ import annotations

import threading
import time
from pathlib import Path

from .._health.counters import ECC_TOTAL
from .._model.gpu import Gpu
from . import driver as drivers
from . import kernel, smi
from .files import pairs, read
from .model import Driver

_FALLEN_OFF_THE_BUS = 79


def complete(root: Path, on_the_bus: list[Gpu], driver: Driver) -> list[Gpu]:
    """Also fills in the driver's `error`, and its `version` if the module gave none."""
    deadline = time.monotonic() + smi.SECONDS
    gpus = {gpu.pci_address: gpu for gpu in on_the_bus}
    notes: dict[str, dict[str, str]] = {}

    def read_notes(addresses: list[str]) -> None:
        for address in addresses:
            notes[address] = pairs(read(root / "proc/driver/nvidia/gpus" / address / "information"), ":")

    # These files take the driver's lock, so they hang when nvidia-smi does.
    reader = threading.Thread(target=read_notes, args=(list(gpus),), daemon=True)
    reader.start()
    answer, health = smi.Answer({}), {}
    if driver.nvidia_smi:
        environment = drivers.environment(root, driver)
        answer = smi.query(driver.nvidia_smi, environment)
        health = smi.health(driver.nvidia_smi, environment, len(answer.rows)) if answer.rows else {}
    driver.error = driver.error or answer.error
    xids = kernel.xids(root)
    reader.join(max(deadline - time.monotonic(), 0))
    for address, row in answer.rows.items():
        _add_details(gpus.setdefault(address, Gpu(address)), row)
        driver.version = driver.version or row.get("driver_version")
    for address, gpu in gpus.items():
        name, uuid = (notes.get(address, {}).get(key, "?") for key in ("Model", "GPU UUID"))
        gpu.name = gpu.name or (None if name in ("?", "Unknown") else name)
        gpu.uuid = gpu.uuid or (None if "?" in uuid else uuid)
        gpu.xids = None if xids is None else xids.get(address.rpartition(".")[0], [])
        gpu.lost, gpu.counters = _is_lost(gpu, answer), health.get(address)
    return list(gpus.values())


def _add_details(gpu: Gpu, row: dict[str, str]) -> None:
    gpu.uuid, gpu.name = row.get("uuid"), row.get("name")
    gpu.mig_mode, gpu.ecc_mode, gpu.fabric_state = map(
        row.get, ("mig.mode.current", "ecc.mode.current", "fabric.state")
    )
    amounts = (row.get(field, "").partition(" ")[0] for field in ("memory.total", ECC_TOTAL))
    gpu.memory_mib, gpu.ecc_errors = (int(amount) if amount.isdigit() else None for amount in amounts)


def _is_lost(gpu: Gpu, answer: smi.Answer) -> bool | None:
    if "uuid" in answer.rows.get(gpu.pci_address, ()):
        return False
    named = gpu.pci_address in (answer.error or "").lower() or _FALLEN_OFF_THE_BUS in (gpu.xids or ())
    return True if not gpu.is_set_aside and (answer.rows or named) else None
