"""One line of a plan, as a change board wants it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """`host` is None for the cluster. `pods` says which pods feel the `action`, and `undo` is the way back."""

    host: str | None
    action: str
    pods: str
    undo: str
