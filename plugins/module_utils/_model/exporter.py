"""A program on a host that competes with the operator."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Sequence

UNIT, CONTAINER, STATIC_POD, PROCESS, POD = "unit", "container", "static pod", "process", "pod"
SAVED_FOLDER = "/var/lib/gpuops-bringup/saved"


@dataclass
class Exporter:
    """Anything outside the cluster that competes with the operator, or a pod that the host sees on the port.

    `others` would stop with it. `doubts` say why it may not be that program, or would not stay away.
    `started_by` has the units that may have started a container. `scrapers` are the addresses connected to its port.
    `undo` is the command that brings a unit back.
    """

    name: str
    kind: str
    program: str
    path: str | None = None
    holds_port: bool = False
    others: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    started_by: list[str] = field(default_factory=list)
    scrapers: list[str] = field(default_factory=list)
    undo: str | None = None

    @property
    def title(self) -> str:
        return f"the {self.kind} {self.name}"


def family(item: Exporter, found: Sequence[Exporter]) -> list[Exporter]:
    """Itself, and the unit or container that is the same program: stopping either stops the other."""
    return [other for other in found if other is item or other.name in item.started_by or item.name in other.started_by]
