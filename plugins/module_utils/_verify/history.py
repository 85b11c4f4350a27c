"""Weigh a verdict against what the Node remembers, and say what it is to remember now."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterator, Sequence

from .._cluster import hardware, proof
from .._cluster.hardware import Hardware
from .._cluster.objects import Obj, full_name, is_ready, search
from .._cluster.proof import Proof
from .._diagnosis import pods
from .._diagnosis.snapshot import seconds_of
from .._findings import ERROR, WARNING, Finding, errors
from .._state import failures
from .judge import BUSY, FAILED, FIND_THE_GPU, PASSED, Verdict
from .settings import Settings

_STEADY_SECONDS = 600  # After this long, the kubelet too forgets a container's crashes.
_WHEN_FREE = "run again when they are free; to keep new work off until then, cordon the node"


@dataclass(frozen=True)
class Circumstances:
    """`holders` are the other pods that hold GPUs. `host_checks` are what the host's facts showed."""

    settings: Settings = field(default_factory=Settings)
    holders: Sequence[Obj] = ()
    host_checks: failures.Outcomes = field(default_factory=dict)
    now: float = 0


def conclude(node: Obj, verdict: Verdict, known: Hardware, given: Circumstances) -> tuple[Verdict, Proof]:
    """The last word on a node, and its new record."""
    old = proof.read(node)
    verdict = _with_host_checks(_with_expectations(verdict, old, known, given.settings), given.host_checks)
    findings = [*verdict.findings, *failures.remembered(node, besides=list(verdict.checks))]
    stalled = [f"pod {full_name(pod)}: {pods.shown_as(pod)}" for pod in given.holders if not _runs(pod, given.now)]
    record = _next_record(
        old,
        replace(verdict, status=FAILED) if errors(findings) else verdict,
        known,
        given.settings,
        serving=bool(given.holders) and not stalled,
    )
    status = FAILED if errors(findings) else verdict.status
    if verdict.status == BUSY:
        findings.append(_busy(record, verdict, known, stalled))
    if given.settings.test and given.holders and status != FAILED:
        status = BUSY
        findings.append(_test_not_run(record, known, given))
    return replace(verdict, status=status, findings=findings, hardware=known), record


def _with_expectations(verdict: Verdict, old: Proof | None, known: Hardware, settings: Settings) -> Verdict:
    wrong = [
        *hardware.unexpected(known, settings.expect, final=verdict.status != FAILED),
        *_shrunk(old, known, (settings.expect or {}).get("count")),
    ]
    found = [*verdict.checks.get(failures.HARDWARE, ()), *wrong]
    checks = {failures.HARDWARE: found} if found or verdict.proved is not None else {}
    return replace(verdict, findings=[*verdict.findings, *wrong], checks={**verdict.checks, **checks})


def _with_host_checks(verdict: Verdict, host_checks: failures.Outcomes) -> Verdict:
    """The host sees what pods cannot: Xids, and the counters of GPUs that others hold."""
    new = {check: errors(found) for check, found in host_checks.items() if not errors(verdict.checks.get(check, ()))}
    findings = [*verdict.findings, *(finding for found in new.values() for finding in found)]
    return replace(verdict, findings=findings, checks={**verdict.checks, **new})


def _next_record(old: Proof | None, verdict: Verdict, known: Hardware, settings: Settings, *, serving: bool) -> Proof:
    now = _as_record(known)
    if any(errors(verdict.checks.get(check, ())) for check in (failures.VECTORADD, failures.HEALTH, failures.TEST)):
        return replace(old or Proof(), state=proof.UNPROVED)
    if verdict.status != PASSED:
        first_seen = now if verdict.status == BUSY else Proof()
        return old or (replace(first_seen, state=proof.SERVED) if serving else Proof())
    # Merely learning more is no reason to write, or a second run would not be sure to change nothing.
    stands = old and old.state == proof.PASSED and old.is_about(now) and len(old.uuids) >= len(now.uuids)
    record = old if old and stands else replace(now, state=proof.PASSED)
    return (
        replace(record, test=settings.test.fingerprint) if settings.test and failures.TEST in verdict.checks else record
    )


def _busy(record: Proof, verdict: Verdict, known: Hardware, stalled: Sequence[str]) -> Finding:
    """Whether something speaks for the GPUs that were not tested. At best the node is `busy`, which is no pass."""
    partly_reached = verdict.sliced and len(record.uuids) < (record.gpus or len(record.uuids) + 1)
    if record.state == proof.UNPROVED:
        reason, severity = "it has no pass on record", ERROR
    elif not record.is_about(_as_record(known)):
        reason, severity = "its record is of another driver or other GPUs", ERROR
    elif record.state == proof.PASSED and partly_reached:
        reason, severity = "its last pass did not reach every GPU", ERROR
    elif record.state == proof.PASSED:
        reason, severity = "it passed before, and no change of driver or GPUs is seen", WARNING
    elif stalled:
        reason, severity = "it has never passed, and pods that hold GPUs are not running", ERROR
    else:
        reason, severity = "it has never passed, but was in service before our first run, and its GPU pods run", WARNING
    summary = f"other pods hold GPUs, so {verdict.proved} of {known.count or 'them'} were tested"
    return Finding("gpus-busy", summary, _WHEN_FREE, [reason, *stalled], severity=severity)


def _test_not_run(record: Proof, known: Hardware, given: Circumstances) -> Finding:
    same = given.settings.test and record.test == given.settings.test.fingerprint
    passed_before = same and record.state == proof.PASSED and record.is_about(_as_record(known))
    seen = [
        f"it has {'passed' if passed_before else 'not passed'} this test with this driver and these GPUs",
        *(f"pod {full_name(pod)}" for pod in given.holders),
    ]
    summary = "other pods hold GPUs, so gpu_verify_test did not run"
    return Finding("node-test-not-run", summary, _WHEN_FREE, seen, severity=WARNING if passed_before else ERROR)


def _runs(pod: Obj, now: float) -> bool:
    """A pod in a crash loop is ready too, for a moment after each start."""
    restarts = search("status.containerStatuses[?lastState.terminated].state.running.startedAt", pod) or ()
    return is_ready(pod) and all(now - seconds_of(started) > _STEADY_SECONDS for started in restarts)


def _shrunk(old: Proof | None, known: Hardware, expected: int | None) -> Iterator[Finding]:
    """A GPU that has left the bus is missing from every count, so they all agree."""
    if old and old.gpus and known.count and known.count < old.gpus and known.count != expected:
        fix = f"{FIND_THE_GPU}; if it was taken out, run once with the new count in gpu_expect"
        yield Finding("gpu-count-mismatch", f"the node has {known.count} GPUs, and had {old.gpus} before", fix)


def _as_record(known: Hardware) -> Proof:
    return Proof(proof.UNPROVED, known.driver, known.count, tuple(sorted(uuid[4:12] for uuid in known.uuids)))
