"""The report for a terminal of 100 columns."""

from __future__ import annotations

from typing import Any, Mapping

import yaml

from ...module_utils._findings import errors, from_dicts, render
from .model import STATUSES, Report

WIDTH = 100
_HEADER = ("NODE", "STATUS", "GPUS", "DRIVER", "ALLOCATABLE", "VECTORADD", "CAUSE")
_PASSED_SHOWN, _NARROWEST_NAME = 30, 16


def text(report: Report) -> str:
    counts, nodes = report["counts"], report["nodes"]
    hidden = max(counts["passed"] - _PASSED_SHOWN, 0)
    table = _table([_HEADER, *map(_row, nodes[: len(nodes) - hidden])]) + [f"and {hidden} more that passed"] * bool(
        hidden
    )
    causes = render(finding for node in nodes for finding in from_dicts(node["findings"]))
    total = "Nodes: " + ", ".join(f"{counts[status]} {status}" for status in reversed(STATUSES) if counts[status]) + "."
    total += " Nothing failed on the unknown ones, but vectoradd did not run." if counts["unknown"] else ""
    usage = [] if counts["failed"] else [f"{title}:\n{body}".rstrip() for title, body in examples(report).items()]
    return "\n\n".join(filter(None, [*usage, "\n".join(table), causes, total]))


def vectoradd(node: Mapping[str, Any]) -> str:
    return "not run" if node["proved"] is None else f"{node['proved']} of {node['gpus'] or '?'}"


def examples(report: Report) -> dict[str, str]:
    """One pod, and a profile for each kind of GPU resource. Each tolerates the taints of all nodes that offer it."""
    kinds: dict[str, dict[str, Any]] = {}
    for example in report["examples"]:
        kind = kinds.setdefault(example["resource"], {**example, "tolerations": []})
        kind["tolerations"] += [item for item in example["tolerations"] if item not in kind["tolerations"]]
    if not kinds:
        return {}
    first = kinds[min(kinds)]
    spec = {
        "restartPolicy": "Never",
        "runtimeClassName": first["runtime_class"],
        "tolerations": first["tolerations"],
        "imagePullSecrets": [{"name": name} for name in first["pull_secrets"]],
        "containers": [{"name": "vectoradd", "image": first["image"], "resources": {"limits": {first["resource"]: 1}}}],
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vectoradd"}, "spec": _given(spec)}
    profiles = [
        {
            "display_name": f"One {resource}",
            "kubespawner_override": _given(
                {
                    "extra_resource_limits": {resource: "1"},
                    "extra_pod_config": _given({"runtimeClassName": kind["runtime_class"]}),
                    "tolerations": [dict(item) for item in kind["tolerations"]],
                }
            ),
        }
        for resource, kind in sorted(kinds.items())
    ]
    return {
        "A pod that gets a GPU on this cluster": _yaml(pod),
        "The same for JupyterHub's chart": _yaml({"singleuser": {"profileList": profiles}}),
    }


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _yaml(data: object) -> str:
    return "".join(
        f"  {line}\n"
        for line in yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=WIDTH - 4).splitlines()
    )


def _row(node: Mapping[str, Any]) -> tuple[str, ...]:
    failures = errors(from_dicts(node["findings"]))
    figures = ["-" if node[key] is None else str(node[key]) for key in ("gpus", "driver", "allocatable")]
    figures[-1] += " slices" * bool(node["sliced"])
    return (node["name"], node["status"], *figures, vectoradd(node), failures[0].code if failures else "")


def _table(rows: list[tuple[str, ...]]) -> list[str]:
    """Names give way first, then causes. Both stand in full below."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    room = WIDTH - 2 * (len(widths) - 1) - sum(widths[1:-1])
    widths[0] = min(widths[0], max(room - widths[-1], _NARROWEST_NAME))
    widths[-1] = room - widths[0]
    return ["  ".join(_fit(cell, width).ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]


def _fit(cell: str, width: int) -> str:
    """A long name loses its domain, and then its middle."""
    cell = cell if len(cell) <= width else cell.partition(".")[0]
    return cell if len(cell) <= width else f"{cell[: width // 2 - 1]}~{cell[-(width - width // 2) :]}"
