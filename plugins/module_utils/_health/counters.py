"""What a GPU's own counters and Xids say about its hardware. Hosts and pods are judged by these same tables."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Callable, Iterable, Iterator, Mapping

from .._findings import WARNING, Finding

Counters = Mapping[str, str]  # By element of `nvidia-smi -q -x`. One that is healthy or unknown can be left out.
ECC_TOTAL = "ecc.errors.uncorrected.volatile.total"  # A field of --query-gpu, which covers older GPUs too.
QUIET = ("0", "No", "None", "Not Active", "Success", "Healthy", "N/A", "Insufficient Permissions")
_NO_ANSWER = re.compile(r"(?i)^\[|^$|N/A|not supported|not found|permissions|unknown error|deprecated")
_RESET = "drain the node, and reset the GPU or reboot, which interrupts its work"
_DIAGNOSE = "have it checked (`dcgmi diag -r 3`)"

_ERRORS = Finding("gpu-errors-logged", "a GPU has had hardware errors", f"{_RESET}; if they recur, {_DIAGNOSE}")
_NEEDS_RESET = Finding("gpu-needs-reset", "a GPU is not fit for work until it is reset", _RESET)
_WORN = Finding("gpu-memory-worn", "a GPU's memory is beyond repair", "drain the node, and have the GPU replaced")
_SLOWED = Finding("gpu-slowed", "a GPU is being slowed down", "check the machine's cooling and power supplies")
_FABRIC = Finding("gpu-fabric-unhealthy", "a GPU's NVLink fabric is not healthy", "read Fabric Manager's log")
_XIDS = replace(_ERRORS, fix=f"drain and reboot the node, which interrupts its work; if they recur, {_DIAGNOSE}")
CODES = {finding.code for finding in (_ERRORS, _NEEDS_RESET, _WORN, _SLOWED, _FABRIC)}

# From NVIDIA's catalogue: those that call for a reset or a repair. The others are an application's, or harmless.
_HARDWARE_XIDS = {46, 48, 54, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, *range(143, 151), 154, 155, 156, 158}


@dataclass(frozen=True)
class _Rule:
    elements: str
    is_bad: Callable[[str], object]
    meaning: str
    finding: Finding


def _at_least(limit: int) -> Callable[[str], bool]:
    return lambda value: value.isdecimal() and int(value) >= limit


def _other_than(good: str) -> Callable[[str], bool]:
    return lambda value: not (value.lower().endswith(good) or _NO_ANSWER.search(value))


_YES, _ACTIVE = "Yes".__eq__, "Active".__eq__
_UNCORRECTED = (
    "volatile/dram_uncorrectable volatile/sram_uncorrectable "
    "volatile/sram_uncorrectable_parity volatile/sram_uncorrectable_secded"
)
# Lifetime ECC counts are no fault: the rows behind them have been remapped. Nor is a fabric that is still coming up.
_RULES = (
    _Rule("remapped_row_failure", _YES, "a row could not be remapped", _WORN),
    _Rule("remapped_row_unc", _at_least(512), "{} rows are remapped", _WORN),
    _Rule("retired_count", _at_least(63), "{} pages are retired", _WORN),
    _Rule("sram_threshold_exceeded", _YES, "its SRAM has had too many errors", _WORN),
    _Rule("unrepairable_memory", _YES, "it has unrepairable memory", _WORN),
    _Rule(f"{ECC_TOTAL} {_UNCORRECTED}", _at_least(1), "{} uncorrected ECC errors", _ERRORS),
    _Rule("remapped_row_pending", _YES, "a row remap is pending", _NEEDS_RESET),
    _Rule("pending_retirement", _YES, "a page retirement is pending", _NEEDS_RESET),
    _Rule("channel_repair_pending tpc_repair_pending", _YES, "a repair is pending", _NEEDS_RESET),
    _Rule("reset_required", _YES, "the driver asks for a reset", _NEEDS_RESET),
    _Rule("gpu_recovery_action", _other_than("none"), "the driver's recovery action is {}", _NEEDS_RESET),
    _Rule(f"{ECC_TOTAL} {_UNCORRECTED}", re.compile("is lost|requires reset").search, "{}", _NEEDS_RESET),
    _Rule("status", _other_than("success"), "the fabric's status is {}", _FABRIC),
    _Rule("summary", "Unhealthy".__eq__, "the fabric is {}", _FABRIC),
    _Rule("*_hw_thermal_slowdown", _ACTIVE, "hardware thermal slowdown", _SLOWED),
    _Rule("*_hw_power_brake_slowdown", _ACTIVE, "the power brake is on", _SLOWED),
    # Without one of those two, this also shows for a moment whenever the clocks change.
    _Rule("*_hw_slowdown", _ACTIVE, "hardware slowdown", replace(_SLOWED, severity=WARNING)),
    _Rule("*_sw_thermal_slowdown", _ACTIVE, "software thermal slowdown", replace(_SLOWED, severity=WARNING)),
)
# The star is `clocks_event_reason`, or `clocks_throttle_reason` in older drivers.
ELEMENTS = sorted({element for rule in _RULES for element in rule.elements.split()} - {ECC_TOTAL})


def collect(readings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Keep the elements that a rule reads and that are not quiet. The two counts of retired pages add up."""
    found: dict[str, str] = {}
    for element, value in readings:
        name = re.sub("^clocks_(event|throttle)_reason_", "*_", element)
        if name in (*ELEMENTS, ECC_TOTAL) and value not in QUIET:
            earlier = found.get(name, "")
            found[name] = str(int(earlier) + int(value)) if earlier.isdecimal() and value.isdecimal() else value
    return found


def judge(gpus: Mapping[str, Counters]) -> list[Finding]:
    """One finding for each cause, the gravest first. `gpus` is keyed by what to call each in the evidence."""
    seen: dict[Finding, list[str]] = {}
    for rule in _RULES:
        for name, counters in sorted(gpus.items()):
            values = (counters[element] for element in rule.elements.split() if element in counters)
            bad = next(filter(rule.is_bad, values), None)
            if bad:
                seen.setdefault(rule.finding, []).append(f"{name}: {rule.meaning.format(bad)}")
    return [replace(finding, evidence=evidence) for finding, evidence in seen.items()]


def judge_xids(gpus: Mapping[str, Iterable[int]]) -> Iterator[Finding]:
    grave = {name: sorted(_HARDWARE_XIDS.intersection(xids)) for name, xids in gpus.items()}
    seen = [f"{name}: Xid {xids} in the last day" for name, xids in grave.items() if xids]
    if seen:
        yield replace(_XIDS, evidence=seen)
