"""The plan, as text."""

from __future__ import annotations

import json
from typing import Any, Mapping

from ..module_utils._findings import listed
from ..module_utils._values.tree import leaves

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
