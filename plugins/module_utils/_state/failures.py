"""The checks that a node has failed and not passed since. Each is an annotation of its own on the Node.

So a run can only ever clear the checks that it made itself.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from typing import Any, Dict, Mapping, Sequence

from .._findings import ERROR, Finding, errors
from .._host import faults
from .._host.model import HostFacts

Obj = Dict[str, Any]  # Not from _cluster.objects, whose packages the verdict of a host must do without.
PREFIX = "gpuops.bringup/failed-"
EARLIER = "in an earlier run, "  # The summary of a remembered finding starts so.
VECTORADD, HEALTH, HOST, TEST, HARDWARE, START = "vectoradd", "health", "host", "test", "hardware", "start"
Outcomes = Mapping[str, Sequence[Finding]]  # Of each check that was made. With no error among them, it passed.

_FORMAT, _MOST_LINES, _LONGEST_LINE = 1, 16, 200
_WHEN_FREE = "run gpuops.bringup.verify while all of the node's GPUs are free"
_WAY_OUT = {
    VECTORADD: _WHEN_FREE,
    HEALTH: _WHEN_FREE,
    HOST: "run gpuops.bringup.site; an Xid goes with a reboot, or if you remove the annotation",
    TEST: f"{_WHEN_FREE}, with gpu_verify_test; if you have given that test up, remove the annotation",
    HARDWARE: "run gpuops.bringup.verify",
    START: "run gpuops.bringup.verify while a GPU is free",
}


@dataclass(frozen=True)
class _Failure:
    """`boot` is set for an Xid. Only a reboot puts that right: the kernel's log forgets it by itself."""

    code: str = "unexplained-failure"
    summary: str = "a check failed, and its record cannot be read"
    gpus: Sequence[str] = ()
    since: str = "an unknown time"
    boot: str | None = None


def remembered(node: Obj, severity: str = ERROR, *, besides: Sequence[str] = ()) -> list[Finding]:
    """A finding for each failed check, under the code that it had then. `besides` leaves checks out, but no Xid."""
    name = node["metadata"]["name"]
    return [
        Finding(
            failure.code,
            f"{EARLIER}{failure.summary}",
            f"clear the cause, then {way_out}",
            [*failure.gpus, f"node {name}: annotation {PREFIX}{check}, since {failure.since}"],
            name,
            severity,
        )
        for check, way_out in _WAY_OUT.items()
        for failure in [_read(node, check)]
        if failure and (check not in besides or failure.boot)
    ]


def to_annotate(node: Obj, outcomes: Outcomes) -> dict[str, str | None]:
    """What to patch into the Node's annotations. The same failure again is no change."""
    changes: dict[str, str | None] = {}
    for check in _WAY_OUT:
        old, found = _read(node, check), errors(outcomes.get(check, ()))
        if found:
            new = _failure(node, check, found)
            if not old or _identity(old) != _identity(new):
                changes[PREFIX + check] = json.dumps({"format": _FORMAT, **asdict(new)})
        elif PREFIX + check in _notes(node) and (not old or (check in outcomes and not old.boot)):
            changes[PREFIX + check] = None
    return changes


def of_host(facts: HostFacts) -> dict[str, list[Finding]]:
    """The checks that a look at the host makes. One that could not read every GPU can fail, but not pass."""
    gpus = facts.container_gpus
    checks = {
        HEALTH: (faults.counted(facts), all(gpu.counters is not None for gpu in gpus)),
        HOST: (faults.lost_or_logged(facts), all(gpu.xids is not None and gpu.lost is False for gpu in gpus)),
    }
    return {check: found for check, (found, all_read) in checks.items() if errors(found) or (gpus and all_read)}


def _failure(node: Obj, check: str, found: Sequence[Finding]) -> _Failure:
    """Only the lines that name a GPU are kept. The others quote logs, which do not belong on a Node."""
    shown = [finding.as_dict() for finding in found]
    first = min(shown, key=lambda finding: str(finding["code"])) if check == VECTORADD else shown[0]
    gpus = sorted({line[:_LONGEST_LINE] for finding in shown for line in finding["evidence"] if line.startswith("GPU")})
    return _Failure(
        first["code"],
        first["summary"][:_LONGEST_LINE],
        gpus[:_MOST_LINES],
        datetime.now(timezone.utc).isoformat(timespec="seconds"),
        _boot(node) if check == HOST and first["code"] != "gpu-lost" else None,
    )


def _identity(failure: _Failure) -> tuple[str, set[str]]:
    """The cause and the GPUs, without counts that grow."""
    return failure.code, {line.partition(": ")[0] for line in failure.gpus}


def _read(node: Obj, check: str) -> _Failure | None:
    text = _notes(node).get(PREFIX + check)
    if text is None:
        return None
    failure = _Failure()
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        fields = json.loads(text)
        gpus = list(map(str, fields["gpus"]))
        failure = _Failure(str(fields["code"]), str(fields["summary"]), gpus, str(fields["since"]), fields["boot"])
    return None if failure.boot and _boot(node) not in (None, failure.boot) else failure


def _notes(node: Obj) -> Mapping[str, str]:
    return node["metadata"].get("annotations") or {}


def _boot(node: Obj) -> str | None:
    return node.get("status", {}).get("nodeInfo", {}).get("bootID") or None
