"""The report of a run as plain data. Its JSON is this, and every other form is made from it."""

from __future__ import annotations

import json
from collections import Counter
from datetime import datetime, timezone
from typing import Any, Collection, Dict, Mapping

from ...module_utils._findings import WARNING, Finding, by_cause, from_dicts

Report = Dict[str, Any]
FORMAT = 1
STAGES = ("preflight", "runtime", "conflicts", "operator", "verify")
STATUSES = ("failed", "unknown", "busy", "passed")
_FIGURES = ("gpus", "model", "driver", "allocatable", "proved", "sliced", "metrics")
# Findings about the state of the whole cluster, and the stage that tells it anew in each batch.
_RETOLD_BY = {"nodes-held": "operator", "driver-upgrade-unfinished": "preflight", "exporter-kept": "preflight"}
_NOT_REACHED = Finding(
    "host-not-reached",
    "its batch has not run",
    "if this is the last report, the play ended early: clear the cause and run again",
    severity=WARNING,
)


def build(
    results: Mapping[str, Mapping[str, Any] | None], active: Collection[str], waiting: Collection[str] = ()
) -> Report:
    """`results` has each host's `gpu_result`. Hosts that are not `active` have failed or proved unreachable.

    Under `serial`, the hosts of later batches are `waiting`.
    """
    known = _without_superseded({host: result or {} for host, result in results.items()})
    known.update({host: {"findings": [_NOT_REACHED.on(host).as_dict()]} for host in waiting})
    active = {*active, *waiting}
    nodes = [_node(host, result, lost=host not in active) for host, result in known.items()]
    nodes.sort(key=lambda node: (STATUSES.index(node["status"]), node["name"]))
    groups = by_cause(finding for node in nodes for finding in from_dicts(node["findings"]))
    counts = Counter(node["status"] for node in nodes)
    examples = {
        json.dumps(result["example"], sort_keys=True): result["example"]
        for result in known.values()
        if result.get("example")
    }
    return {
        "format": FORMAT,
        "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "counts": {status: counts[status] for status in STATUSES},
        "seconds": _seconds(known.values()),
        "nodes": nodes,
        "causes": [
            {**group[0].as_dict(), "nodes": sorted({item.node for item in group if item.node})} for group in groups
        ],
        "examples": list(examples.values()),
    }


def _without_superseded(results: Mapping[str, Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """The nodes that one batch holds back, the next may have brought up."""
    latest = {
        code: max((item.get("started", 0) for item in results.values() if stage in item.get("stages", ())), default=0)
        for code, stage in _RETOLD_BY.items()
    }

    def holds(finding: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
        return bool(finding["node"] or result.get("started", 0) >= latest.get(finding["code"], 0))

    return {
        host: {**result, "findings": [item for item in result.get("findings", ()) if holds(item, result)]}
        for host, result in results.items()
    }


def _node(host: str, result: Mapping[str, Any], *, lost: bool) -> dict[str, Any]:
    name, status, findings = result.get("node", host), result.get("status", "unknown"), list(result.get("findings", ()))
    if lost and status != "failed":
        summary, fix = "a task failed on the host, or it could not be reached", "see Ansible's own output above"
        status, findings = "failed", [Finding("task-failed", summary, fix, node=name).as_dict(), *findings]
    done = result.get("stages", {})
    last = max((STAGES.index(stage) for stage in done if stage in STAGES), default=0)
    stages = {
        stage: done[stage]["status"] if stage in done else "skipped" if index < last else "not run"
        for index, stage in enumerate(STAGES)
    }
    if status == "failed" and "failed" not in stages.values():
        stages[STAGES[min(last + (STAGES[last] in done), len(STAGES) - 1)]] = "failed"
    return {
        "name": name,
        "host": host,
        "status": status,
        **{key: result.get(key) for key in _FIGURES},
        "stages": stages,
        "findings": findings,
    }


def _seconds(results: Collection[Mapping[str, Any]]) -> dict[str, float]:
    """The hosts of a batch go through a stage together, so it lasts from the end of the one before to its own."""
    seconds: dict[str, float] = {}
    for started in {result["started"] for result in results if "started" in result}:
        batch, before = [result.get("stages", {}) for result in results if result.get("started") == started], started
        for stage in STAGES:
            ended = max((stages[stage]["ended"] for stages in batch if stage in stages), default=None)
            if ended:
                seconds[stage], before = seconds.get(stage, 0) + ended - before, ended
    return {stage: round(seconds[stage], 1) for stage in STAGES if stage in seconds}
