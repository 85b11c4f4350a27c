"""The plan, as text."""

from __future__ import annotations

import json
from typing import Any, Collection, Mapping

from ..module_utils._findings import listed
from ..module_utils._values.tree import leaves

_MIRRORED = ("repository", "imagePullSecrets")


def plan_text(plan: Mapping[str, Any], later_hosts: Collection[str] = ()) -> str:
    """Hosts with the same step share its lines. Under `serial`, the `later_hosts` get plans of their own."""
    hosts: dict[tuple[str, str, str], list[str]] = {}
    for step in plan["changes"]:
        hosts.setdefault((step["action"], step["pods"], step["undo"]), []).append(step["host"] or "cluster")
    lines = []
    for (action, pods, undo), names in hosts.items():
        lines += [f"{', '.join(names)}: {action}", f"  pods: {pods}", f"  back: {undo}"]
    mirrored = any(item["source"] != item["name"] for item in plan["images"])
    lines += _release(plan, mirrored=mirrored)
    if mirrored:
        lines += [
            "pull these images, which the mirror has to hold",
            *(f"  {item['source']} {item['name']}" for item in plan["images"]),
        ]
    lines.append("the proof runs a pod on each node's free GPUs, and notes the result on its Node")
    if later_hosts:
        lines.append(f"later batches, each with its own plan, follow for {listed(later_hosts)}")
    return "\n".join(["Plan:", *(f"  {line}" for line in lines)])


def _release(plan: Mapping[str, Any], *, mirrored: bool) -> list[str]:
    release = plan["release"]
    if release["action"] == "none":
        state = "as the earlier batch leaves it" if release["in_earlier_batch"] else "as it is"
        return [f"keep the release {release['namespace']}/{release['name']} {state}, at {release['version']}"]
    if release["action"] == "upgrade":
        return ["the release changes in", *(f"  {line}" for line in release["changes"])]
    shown = (item for item in leaves(plan["release_values"]) if not (mirrored and item[0][-1] in _MIRRORED))
    return ["the release gets the values", *(f"  {'.'.join(path)}: {_brief(path, value)}" for path, value in shown)]


def _brief(path: tuple[str, ...], value: Any) -> str:
    if path[-1] == "env" and isinstance(value, list):
        return ", ".join(str(item.get("name")) for item in value if isinstance(item, dict))
    return json.dumps(value)
