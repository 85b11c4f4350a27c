"""Fold one task's result into a host's `gpu_result`."""

from __future__ import annotations

import time
from typing import Any, Mapping

from ..module_utils._findings import ERROR, WARNING, Finding, unreachable
from ..module_utils._state.failures import EARLIER

_PROVED = ("passed", "busy")
_OF_THE_RUN = ("play", "started", "stages")
_FIGURES = ("gpus", "model", "driver", "allocatable", "proved", "sliced", "metrics", "example", *_OF_THE_RUN)


def host_result(host: str, before: Mapping[str, Any], outcome: Mapping[str, Any], *, own: bool) -> dict[str, Any]:
    node = outcome.get("hosts", {}).get(host) or before.get("node") or host
    reported = outcome.get("findings")
    if outcome.get("unreachable"):
        reported = [unreachable(outcome["msg"]).as_dict()]
    elif reported is None:  # The task broke down before it could report anything.
        said = [str(outcome.get(key, "")).strip() for key in ("msg", "module_stderr")]
        fix = "clear the cause quoted and run again; -vvv shows more"
        reported = (
            []
            if outcome.get("skipped")
            else [Finding("task-failed", "a task failed", fix, list(filter(None, said))).as_dict()]
        )
    new = [{**finding, "node": node} if own else finding for finding in reported if finding["node"] in (node, None)]
    row: Mapping[str, Any] = next((row for row in outcome.get("nodes", ()) if row["name"] == node), {})
    # An earlier error is over if the host has come this far again. A proof says anew what is still remembered.
    earlier = [finding for finding in before.get("findings", ()) if finding["severity"] != ERROR and finding not in new]
    tested = row.get("proved") is not None
    findings = [*new, *(finding for finding in earlier if not (tested and finding["summary"].startswith(EARLIER)))]
    figures = {key: before.get(key) if row.get(key) is None else row[key] for key in _FIGURES}
    if any(finding["severity"] == ERROR for finding in findings):
        status = "failed"
    else:
        status = row["status"] if row.get("status") in _PROVED else "unknown"
        # A later step that says nothing about the node leaves its proof standing.
        status = before["status"] if not row and before.get("status") in _PROVED else status
    return {
        "status": status,
        "node": node,
        **{key: value for key, value in figures.items() if value is not None},
        "findings": findings,
    }


def with_metrics(result: Mapping[str, Any], outcome: Mapping[str, Any]) -> dict[str, Any]:
    """Add what gpu_metrics_info found. If the check itself broke down, that is no fault of a node."""
    node = result["node"]
    found = [
        {**finding, "severity": WARNING} if finding["severity"] == ERROR and not finding["node"] else finding
        for finding in host_result(node, {}, outcome, own=False)["findings"]
    ]
    failures = [finding for finding in found if finding["severity"] == ERROR]
    rest = [finding for finding in found if finding not in (*failures, *result["findings"])]
    return {
        **result,
        "metrics": next((row["status"] for row in outcome.get("nodes", ()) if row["name"] == node), "unknown"),
        "status": "failed" if failures else result["status"],
        "findings": [*failures, *result["findings"], *rest],
    }


def with_stage(result: Mapping[str, Any], stage: str) -> dict[str, Any]:
    """A stage is timed where it first ends. A later look can still fail it."""
    stages = dict(result.get("stages", {}))
    status = result["status"] if stage == "verify" or result["status"] == "failed" else "passed"
    stages[stage] = {
        "status": status,
        "ended": stages[stage]["ended"] if stage in stages and "verify" in stages else time.time(),
    }
    return {**result, "stages": stages}


def metrics_down(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For a host on which the operator failed, after its old exporter was removed."""
    ways_back = [finding["fix"] for finding in result["findings"] if finding["code"] == "exporter-removed"]
    summary = "GPU metrics are down: the old exporter is gone, and the operator's is not up"
    fix = f"clear the cause and run again; or, {'; and '.join(ways_back)}"
    return [Finding("metrics-down", summary, fix, node=result["node"], severity=WARNING).as_dict()] if ways_back else []
