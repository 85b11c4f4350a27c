"""The plan and the final table, as text."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, Collection, Mapping

from ..module_utils._findings import errors, from_dicts, listed, render
from ..module_utils._values.tree import leaves

_HEADER = ("NODE", "STATUS", "GPUS", "DRIVER", "ALLOCATABLE", "VECTORADD", "CAUSE")
_ORDER = ("failed", "unknown", "busy", "passed")
_NOT_KNOWN = "-"
_MIRRORED = ("repository", "imagePullSecrets")


def plan_text(plan: Mapping[str, Any]) -> str:
    release = plan["release"]
    mirrored = any(item["source"] != item["name"] for item in plan["images"])
    steps = {
        "see to the runtime's proxy on": plan["runtime_proxy"]["hosts"],
        "configure the runtime on": [host for host, step in plan["runtime"].items() if step["pending"]],
        "save and remove": [
            *plan["conflicts"]["cluster"],
            *(f"{name} on {host}" for host, work in plan["conflicts"]["hosts"].items() for name in work["names"]),
        ],
        "keep the operator off": plan["hold"],
        "let the operator onto": plan["lift"],
    }
    lines = [f"{step} {listed(names)}" for step, names in steps.items() if names]
    name = f"the release {release['namespace']}/{release['name']}"
    if release["action"] == "none":
        lines.append(f"keep {name} as it is, at {release['version']}")
    elif release["action"] == "upgrade":
        lines += [f"upgrade {name}, at chart {release['version']}", *(f"  {line}" for line in release["changes"])]
    else:
        shown = (
            (path, value) for path, value in leaves(plan["release_values"]) if not (mirrored and path[-1] in _MIRRORED)
        )
        lines.append(f"install {name}, chart {release['version']}, with")
        lines += [f"  {'.'.join(path)}: {_brief(path, value)}" for path, value in shown]
    if mirrored:
        lines += [
            "pull these images, which the mirror has to hold",
            *(f"  {item['source']} {item['name']}" for item in plan["images"]),
        ]
    return "\n".join(["Plan:", *(f"  {line}" for line in lines)])


def _brief(path: tuple[str, ...], value: Any) -> str:
    if path[-1] == "env" and isinstance(value, list):
        return ", ".join(str(item.get("name")) for item in value if isinstance(item, dict))
    return json.dumps(value)


def report_text(results: Mapping[str, Mapping[str, Any] | None], active: Collection[str]) -> str:
    """`results` has each host's `gpu_result`. Hosts that are not `active` have failed or proved unreachable."""
    rows = [_row(host, result or {}, lost=host not in active) for host, result in results.items()]
    rows.sort(key=lambda row: (_ORDER.index(row[1]), row[0]))
    widths = [max(map(len, column)) for column in zip(_HEADER, *rows)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (_HEADER, *rows)]
    counts = Counter(row[1] for row in rows)
    total = ", ".join(f"{counts[status]} {status}" for status in reversed(_ORDER) if counts[status])
    total += ". Nothing failed on the unknown ones, but vectoradd did not run" if counts["unknown"] else ""
    causes = render(
        finding for result in results.values() for finding in from_dicts((result or {}).get("findings", ()))
    )
    return "\n\n".join(filter(None, ["\n".join(table), causes, f"Nodes: {total}."]))


def _row(host: str, result: Mapping[str, Any], *, lost: bool) -> tuple[str, ...]:
    status = result.get("status", "unknown")
    failures = errors(from_dicts(result.get("findings", ())))
    cause = failures[0].code if failures else ""
    if lost and status == "unknown":
        status, cause = "failed", "unreachable, or see above"
    proved, allocatable = result.get("proved"), result.get("allocatable")
    vectoradd = (
        "not run" if proved is None else f"{proved} of {allocatable}" + (" slices" if result.get("sliced") else "")
    )
    figures = (result.get(key) for key in ("gpus", "driver", "allocatable"))
    return (
        result.get("node", host),
        status,
        *(_NOT_KNOWN if value is None else str(value) for value in figures),
        vectoradd,
        cause,
    )
