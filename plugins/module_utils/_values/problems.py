"""What is wrong with one key, and the key that was probably meant."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from itertools import islice
from typing import Iterable

from .._findings import ERROR, Finding
from .tree import Path, dotted

UNKNOWN_KEY, INVALID = "values-key-unknown", "values-invalid"
_MAX_PROBLEMS = 200


@dataclass(frozen=True)
class Problem:
    """`what` follows the key's name in the summary. `below` counts lines into a key that holds a file."""

    code: str
    path: Path
    what: str
    fix: str
    severity: str = ERROR
    below: int = 0

    def finding(self, place: tuple[str, int] | None, origin: str = "") -> Finding:
        seen = f"{place[0]}, line {place[1] + self.below}" if place else origin
        summary = f"{dotted(self.path)} {self.what}".strip()
        return Finding(self.code, summary, self.fix, [seen] if seen else [], severity=self.severity)


def capped(problems: Iterable[Problem]) -> list[Problem]:
    """Each costs a search for the key that was meant, and so many show that the values are some other file."""
    found = list(islice(problems, _MAX_PROBLEMS + 1))
    what = f"the values have over {_MAX_PROBLEMS} faults, so the check stopped"
    stopped = Problem(INVALID, (), what, "see that they are values for NVIDIA's gpu-operator chart")
    return found if len(found) <= _MAX_PROBLEMS else [stopped, *found[:10]]


def stem(key: object) -> str:
    """What stays of a key when its letter case, separators and plural are ignored."""
    return re.sub(r"[-_ ]", "", str(key).lower()).rstrip("s")


def nearest(key: object, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_stem = {stem(name): name for name in sorted(known)}
    close = difflib.get_close_matches(stem(key)[:100], by_stem, 1, cutoff)
    return by_stem[close[0]] if close else None


def instead(meant: Path | None, known: Iterable[str]) -> str:
    if meant:
        return f"did you mean {dotted(meant)}?"
    return "take it out" + (f"; the keys here are {', '.join(sorted(known))}" if known else "")
