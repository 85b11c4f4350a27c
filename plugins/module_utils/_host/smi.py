"""What nvidia-smi says about each GPU."""

from __future__ import annotations

import csv
import re
import time
from dataclasses import dataclass
from typing import Iterator, Mapping
from xml.etree import ElementTree

from .._command import execute
from .._health import counters

SECONDS = 9
_SECONDS_FOR_A_GPU = 3  # For its full report, with persistence mode off.
_FIELDS = (
    *("pci.bus_id", "uuid", "name", "driver_version", "memory.total"),
    *("mig.mode.current", "ecc.mode.current", counters.ECC_TOTAL, "fabric.state"),
)
_UNKNOWN = re.compile(r"\[.*\]|N/A|Not Supported|ERR!|")
_BUS = re.compile(r"[\da-f]+:[\da-f]{2}:[\da-f]{2}\.\d", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    """`rows` has the known fields of each GPU, by its PCI address."""

    rows: dict[str, dict[str, str]]
    error: str | None = None


def query(program: str, env: Mapping[str, str]) -> Answer:
    """One field that an older driver lacks fails the whole query, so it is asked again without."""
    fields, deadline = list(_FIELDS), time.monotonic() + SECONDS
    while True:
        seconds = max(round(deadline - time.monotonic(), 1), 0.1)
        outcome = execute(
            program, f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits", env=env, seconds=seconds
        )
        unknown = re.search(r'Field "(.+?)" is not a valid field', outcome.error)
        if not (unknown and unknown[1] in fields[1:]):
            break
        fields.remove(unknown[1])
    lines = csv.reader(outcome.output.splitlines(), skipinitialspace=True)
    rows = {
        address(cells[0]): {field: cell for field, cell in zip(fields, cells) if not _UNKNOWN.fullmatch(cell)}
        for cells in lines
        if len(cells) == len(fields) and _BUS.fullmatch(cells[0])
    }
    complaints = [line for line in outcome.error.splitlines() if line.strip() and not _BUS.match(line)]
    return Answer(rows, (complaints or ["it failed"])[0] if outcome.error else None)


def health(program: str, env: Mapping[str, str], gpus: int) -> dict[str, dict[str, str]]:
    """Each GPU's counters, by its PCI address. Unlike a query, the full report is there in every driver."""
    outcome = execute(program, "-q", "-x", env=env, seconds=SECONDS + gpus * _SECONDS_FOR_A_GPU)
    try:
        report = ElementTree.fromstring(outcome.output)
    except ElementTree.ParseError:
        return {}
    found = (gpu for gpu in report.findall("gpu") if _BUS.fullmatch(gpu.get("id", "")))
    return {address(gpu.attrib["id"]): counters.collect(_readings(gpu)) for gpu in found}


def _readings(gpu: ElementTree.Element) -> Iterator[tuple[str, str]]:
    yield from ((element.tag, (element.text or "").strip()) for element in gpu.iter())
    yield from ((f"volatile/{element.tag}", element.text or "") for element in gpu.findall("ecc_errors/volatile/*"))


def in_use(program: str, env: Mapping[str, str]) -> set[str] | None:
    """The UUIDs of GPUs on which a process has a context, even an idle one. None if it cannot be told."""
    outcome = execute(program, "--query-compute-apps=gpu_uuid", "--format=csv,noheader", env=env, seconds=SECONDS)
    return None if outcome.error else set(outcome.output.split())


def address(bus_id: str) -> str:
    """As the kernel writes it. nvidia-smi pads the domain to eight digits."""
    domain, _, rest = bus_id.lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"
