"""Questions about any Kubernetes object."""

from __future__ import annotations

import re
from typing import Any, Dict, Mapping

import jmespath

from .._findings import Finding, StopError
from .._programs import short_name

Obj = Dict[str, Any]

OURS = {"app.kubernetes.io/managed-by": "gpuops.bringup"}


def search(expression: str, data: Any) -> Any:
    return jmespath.search(expression, data)


def name_of(item: Obj) -> str:
    return str(item["metadata"].get("name", ""))


def namespace_of(item: Obj) -> str:
    return str(item["metadata"].get("namespace", ""))


def require_namespace_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        fix = "use up to 63 lower-case letters, digits and dashes"
        raise StopError(Finding("options-invalid", f"{name} cannot be the name of a namespace", fix))


def full_name(item: Obj) -> str:
    return f"{namespace_of(item)}/{name_of(item)}"


def labels_of(item: Obj) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def annotations_of(item: Obj) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def owner_of(item: Obj) -> Obj:
    """The first owner reference, or an empty one."""
    return next(iter(item["metadata"].get("ownerReferences") or ()), {})


def condition(item: Obj, kind: str) -> Obj:
    return next((entry for entry in item.get("status", {}).get("conditions") or () if entry["type"] == kind), {})


def is_ready(item: Obj) -> bool:
    return condition(item, "Ready").get("status") == "True"


def pod_spec(workload: Obj) -> Obj:
    spec: Obj = workload["spec"]["template"]["spec"]
    return spec


def programs_of(workload: Obj) -> list[str]:
    return [short_name(container["image"]) for container in pod_spec(workload)["containers"]]


def is_finished(pod: Obj) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def selector_for(labels: Mapping[str, str]) -> str:
    return ",".join(map("=".join, labels.items()))


def selects(selector: Obj | None, labels: Mapping[str, str]) -> bool:
    """A label selector: an empty one takes everything, and a missing one nothing."""
    if selector is None:
        return False
    for rule in selector.get("matchExpressions") or ():
        holds = labels.get(rule["key"]) in rule["values"] if rule["operator"].endswith("In") else rule["key"] in labels
        if holds == ("Not" in rule["operator"]):
            return False
    return bool((selector.get("matchLabels") or {}).items() <= labels.items())
