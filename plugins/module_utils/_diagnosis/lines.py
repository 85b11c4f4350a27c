"""The lines of a log that matter, at a length that can be read."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Sequence

from .._core.redact import redact_text

READ, _SHOWN = 4000, 400  # Characters of one line.
_INLINE_STACK = re.compile(r'[ ,]"?stacktrace"?[=:].*')
_NOISE = re.compile(
    r"\++ |\s|(?=\S*$)[^(/]*[(/]|[^\s(]+\(\S.*\)$"  # Shell traces, and the frames of a stack.
    r"|goroutine |created by |\[signal |Traceback |During handling |The above exception "
    r"|\[ *\d+\.\d+\] (?!NVRM|nvidia)"  # The driver's installer prints all of dmesg.
    r"|(Stopping|Unloading|Unmounting) NVIDIA|make(\[\d+\])?: |ERROR: Installation has failed|CUDA kernel errors might"
)
_QUIET = re.compile(
    r"^[IW]\d{4} |level\W{1,3}(?i:info|warn|debug)|\b(INFO|WARN|WARNING|DEBUG)\b|\b[Ww]arning:|Ignoring"
)
_TELLING = re.compile(
    r"(?<![-\w/.])(?i:errors?|fail(ed|ure|s)?|fatal|panic|cannot|could not|couldn't|unable|denied|killed|"
    r"refused|invalid"
    r"|no such|not found|timed out|segmentation fault)\b|\w(Error|Exception)\b|^[EF]\d{4} |^E: "
)
_FATAL = re.compile(r'^(panic|fatal error|SIG[A-Z]+): |^F\d{4} |\bFATAL?\b|level\W{1,3}fatal|msg="?Error: ')


@lru_cache(maxsize=1024)  # A wait asks again at every change in the cluster.
def that_matter(log: str) -> Sequence[str]:
    """The first complaint, which is often the cause, the last two, and what was fatal. Else, how the log ends."""
    lines = _cleaned(log)
    ending = [line for line in lines if not _NOISE.match(line)] or lines
    return complaints(log) or list(map(shortened, ending[-2:]))


def complaints(log: str) -> list[str]:
    said = (line for line in _cleaned(log) if not _NOISE.match(line))
    loud = (line for line in said if _FATAL.search(line) or (_TELLING.search(line) and not _QUIET.search(line)))
    found = list({re.sub(r"\d+", "", line): line for line in loud}.values())  # A retry differs only in its numbers.
    chosen = {*found[:1], *[line for line in found if _FATAL.search(line)][:1], *found[-2:]}
    return [shortened(line) for line in found if line in chosen]


def shortened(line: str, around: str = "") -> str:
    """Keep what fits the pattern `around`, or else both ends: Go puts the cause last. No cut may split a secret."""
    line = redact_text(line).strip()[:READ]
    if len(line) <= _SHOWN:
        return line
    found = re.search(around, line) if around else None
    if found is None:
        return f"{line[: _SHOWN // 2]} ... {line[-_SHOWN // 2 :]}"
    start = max(min(found.start() - _SHOWN // 2, len(line) - _SHOWN), 0)
    return "... " * bool(start) + line[start : start + _SHOWN]


@lru_cache(maxsize=16)
def _cleaned(log: str) -> Sequence[str]:
    """The log is redacted whole, since a secret can span lines."""
    lines = (_INLINE_STACK.sub("", line[:READ]).rstrip() for line in redact_text(log).splitlines())
    return list(filter(None, lines))
