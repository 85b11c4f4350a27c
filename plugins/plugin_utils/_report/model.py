"""The report of a run as plain data. Its JSON is this, and every other form is made from it."""

from __future__ import annotations

import json
from collections import Counter
from datetime import datetime, timezone
from typing import Any, Collection, Dict, Mapping

from ...module_utils._findings import Finding, by_cause, from_dicts

Report = Dict[str, Any]
FORMAT = 1
STAGES = ("preflight", "runtime", "conflicts", "operator", "verify")
STATUSES = ("failed", "unknown", "busy", "passed")
_FIGURES = ("gpus", "model", "driver", "allocatable", "proved", "sliced", "metrics")


def build(results: Mapping[str, Mapping[str, Any] | None], active: Collection[str]) -> Report:
    """`results` has each host's `gpu_result`. Hosts that are not `active` have failed or proved unreachable."""
    known = {host: result or {} for host, result in results.items()}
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
    """Hosts go through a stage together, so it lasts from the end of the one before to its own."""
    before, seconds = min((result["started"] for result in results if "started" in result), default=None), {}
    for stage in STAGES:
        ended = max(
            (result["stages"][stage]["ended"] for result in results if stage in result.get("stages", ())), default=None
        )
        if ended and before:
            seconds[stage], before = round(ended - before, 1), ended
    return seconds
