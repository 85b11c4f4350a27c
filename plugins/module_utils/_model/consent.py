"""Which nodes may have their running work interrupted: `gpu_allow_disruption`, as each host set it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterable, Mapping


@dataclass(frozen=True)
class Consent:
    """`by_node` has each node whose host has a setting. `elsewhere` is the answer for all other nodes."""

    elsewhere: bool = False
    by_node: Mapping[str, bool] = field(default_factory=dict)

    def allows(self, node: str) -> bool:
        return self.by_node.get(node, self.elsewhere)

    def protected(self, nodes: Iterable[str]) -> list[str]:
        """Those of the nodes that must not be disrupted."""
        return sorted(node for node in nodes if not self.allows(node))
