"""Keep the operator off nodes that this run has not checked. It would restart their runtime."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Collection, Iterable

from .._cluster.api import Api, each
from .._cluster.nodes import DEPLOY, has_gpu, operands_off
from .._cluster.objects import Obj, annotations_of, labels_of, name_of
from .._cluster.resources import NODES
from .._findings import INFO, Finding, listed

LABEL = f"{DEPLOY}operands"
MARK = "gpuops.bringup/held"  # Its value is the label's earlier one, if it had any.


@dataclass(frozen=True)
class Holds:
    place: list[Obj]
    lift: list[Obj]

    def __bool__(self) -> bool:
        return bool(self.place or self.lift)


def is_ours(node: Obj) -> bool:
    return MARK in annotations_of(node)


def decide(nodes: Iterable[Obj], checked: Collection[str] | None, *, first_install: bool) -> Holds:
    """`checked` has the nodes that passed preflight, or is None for all."""
    holds = Holds([], [])
    for node in nodes:
        free = checked is None or name_of(node) in checked or has_gpu(node) is False
        if free and is_ours(node):
            holds.lift.append(node)
        elif not free and first_install and not operands_off(node):
            holds.place.append(node)
    return holds


def apply(api: Api, holds: Holds) -> None:
    def patch(node: Obj, label: str | None, mark: str | None) -> None:
        api.patch(NODES, node, {"metadata": {"labels": {LABEL: label}, "annotations": {MARK: mark}}})

    each(lambda node: patch(node, "false", labels_of(node).get(LABEL, "")), holds.place)
    each(lambda node: patch(node, annotations_of(node)[MARK] or None, None), holds.lift)


def diff(holds: Holds) -> dict[str, str]:
    before, after = (
        "".join(f"{name_of(node)}: {LABEL}=false\n" for node in nodes) for nodes in (holds.lift, holds.place)
    )
    return {"before_header": "held nodes", "after_header": "held nodes", "before": before, "after": after}


def findings(held: Collection[Obj]) -> list[Finding]:
    kinds = {True: "GPU nodes", None: "nodes that NFD has not looked at"}
    groups = {title: [name_of(node) for node in held if has_gpu(node) is known] for known, title in kinds.items()}
    fix = "to bring one up, run again with it in the play; --limit on it will do"
    return [
        Finding("nodes-held", f"the operator is kept off these {title}: {listed(names)}", fix, severity=INFO)
        for title, names in groups.items()
        if names
    ]
