"""What a vectoradd container printed."""

from __future__ import annotations

import re
from dataclasses import dataclass

PASS = "Test PASSED"
_GPU = re.compile(r"^GPU \d+: (.*) \(UUID: (GPU-[\w-]+)\)", re.MULTILINE)
_SLICE = re.compile(r"^ +MIG .*\(UUID: (MIG-[^)]+)\)", re.MULTILINE)
_DRIVER = re.compile(r"^\d{3,}(?:\.\d+)+$", re.MULTILINE)


@dataclass(frozen=True)
class Output:
    """`gpus` has each GPU's model by its UUID. `devices` are those GPUs, or their MIG slices."""

    gpus: dict[str, str]
    devices: list[str]
    driver: str | None


def parse(text: str) -> Output:
    gpus = {uuid: model for model, uuid in _GPU.findall(text)}
    return Output(gpus, _SLICE.findall(text) or list(gpus), next(iter(_DRIVER.findall(text)), None))
