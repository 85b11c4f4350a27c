"""Results for AWX and ansible-runner, in the form that `set_stats` returns.

AWX gives them to later jobs as extra variables, so they must not have the name of a variable that we register.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ..module_utils._findings import Finding, errors, from_dicts


def of_report(report: Mapping[str, Any]) -> dict[str, Any]:
    """Ansible merges the maps of several reports, so each host always has the same keys."""
    hosts = {
        node["host"]: {
            "node": node["name"],
            **{key: node[key] for key in ("status", "gpus", "proved", "driver")},
            "errors": _brief(from_dicts(node["findings"])),
        }
        for node in report["nodes"]
    }
    return _stats(gpu_bringup=hosts)


def of_diagnosis(findings: Iterable[Finding]) -> dict[str, Any]:
    return _stats(gpu_bringup_causes=_brief(findings))


def _brief(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [
        {"code": item.code, "node": item.node, "summary": item.summary, "fix": item.fix} for item in errors(findings)
    ]


def _stats(**data: Any) -> dict[str, Any]:
    return {"ansible_stats": {"data": data, "per_host": False, "aggregate": True}}
