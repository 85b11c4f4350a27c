"""Say what each node is waiting for, without flooding the screen."""

from __future__ import annotations

import time
from typing import Callable, Mapping

from ._findings import listed

_QUIET_SECONDS, _HEARTBEAT_SECONDS = 5, 30


class Progress:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._started = self._shown_at = time.monotonic()
        self._last: dict[str, list[str]] = {}

    def show(self, waiting: Mapping[str, str]) -> None:
        groups: dict[str, list[str]] = {}
        for name, what in waiting.items():
            groups.setdefault(what, []).append(name)
        now = time.monotonic()
        if now - self._shown_at >= (_HEARTBEAT_SECONDS if groups == self._last else _QUIET_SECONDS):
            self._last, self._shown_at = groups, now
            lines = (
                f"[{now - self._started:3.0f} s] {listed(names)}: waiting for {what}" for what, names in groups.items()
            )
            self._write("\n".join(lines))
