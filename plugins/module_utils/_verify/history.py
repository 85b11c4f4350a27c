"""Weigh a verdict against the node's record, and say what the record becomes."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from .._cluster import proof
from .._cluster.hardware import Hardware
from .._cluster.proof import Proof
from .._findings import ERROR, WARNING, Finding
from .judge import BUSY, FIND_THE_GPU, PASSED, Verdict


def next_record(old: Proof | None, verdict: Verdict, hardware: Hardware, *, in_use: bool) -> Proof:
    now = _now(hardware)
    if verdict.faulty:
        return replace(old or Proof(), state=proof.UNPROVED)
    if verdict.status != PASSED:
        return old or (replace(now, state=proof.SERVED) if in_use else Proof())
    # Merely learning more is no reason to write, or a second run would not be sure to change nothing.
    return old if old and old.state == proof.PASSED and old.is_about(now) else replace(now, state=proof.PASSED)


def busy(record: Proof, verdict: Verdict, hardware: Hardware) -> Iterator[Finding]:
    if verdict.status != BUSY:
        return
    summary = f"other pods hold GPUs, so {verdict.proved} of {hardware.count or 'them'} were tested"
    trusted = record.state != proof.UNPROVED and record.is_about(_now(hardware))
    seen = {proof.PASSED: "it passed before", proof.SERVED: "it served GPU pods before our first run"}.get(record.state)
    seen = (
        f"{seen}, with {'the same driver and' if trusted else 'another driver or other'} GPUs"
        if seen
        else "it has never passed"
    )
    fix = "run again when they are free; to keep new work off until then, cordon the node"
    yield Finding("gpus-busy", summary, fix, [seen], severity=WARNING if trusted else ERROR)


def shrunk(old: Proof | None, hardware: Hardware, expected: int | None) -> Iterator[Finding]:
    """A GPU that has left the bus is missing from every count, so they all agree."""
    if old and old.gpus and hardware.count and hardware.count < old.gpus and hardware.count != expected:
        fix = f"{FIND_THE_GPU}; if it was taken out, run once with the new count in gpu_expect"
        yield Finding("gpu-count-mismatch", f"the node has {hardware.count} GPUs, and had {old.gpus} before", fix)


def _now(hardware: Hardware) -> Proof:
    return Proof(proof.UNPROVED, hardware.driver, hardware.count, tuple(sorted(uuid[4:12] for uuid in hardware.uuids)))
