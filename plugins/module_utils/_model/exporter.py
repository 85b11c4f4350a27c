"""A program on a host that competes with the operator."""

from __future__ import annotations

from dataclasses import dataclass, field

UNIT, CONTAINER, STATIC_POD, PROCESS = "unit", "container", "static pod", "process"
SAVED_FOLDER = "/var/lib/gpuops-bringup/saved"


@dataclass
class Exporter:
    """Anything outside the cluster that competes with the operator. `others` are what else it runs."""

    name: str
    kind: str
    program: str
    path: str | None = None
    holds_port: bool = False
    others: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"the {self.kind} {self.name}"
