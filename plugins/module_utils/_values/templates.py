"""Which values a chart's templates read. Where a template is hard to follow, more counts as read, never less."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Iterator, Optional

from .tree import Path

_STRING = r'"(?:\\.|[^"\\\n])*"|`[^`]*`'
_ACTION = re.compile(rf"\{{\{{-?\s*(?:/\*.*?\*/|((?:{_STRING}|[^\"`}}]|\}}(?!\}}))*))", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|\)[\w.]*|[$.][\w.]*|:?=|[(|]|\w+")
_REFERENCE = re.compile(r"\.Values((?:\.\w+)+)")
# Functions that ask about a map as a whole, so that a condition made of them sees none of its keys.
_TESTS = {"and", "or", "not", "empty", "eq", "ne", "kindIs", "typeIs", "|", "true", "false", "nil"}
_LOOKUPS = ("index", "get", "hasKey")

Place = Optional[Path]  # Inside the object that a template starts with; None for anywhere else.


@dataclass
class Reads:
    """`named` has, for each map, the keys that templates name. `whole` are copied with all that is in them."""

    named: dict[Path, set[str]] = field(default_factory=dict)
    whole: set[Path] = field(default_factory=set)

    def add(self, path: Path, *, whole: bool) -> None:
        for length, key in enumerate(path):
            self.named.setdefault(path[:length], set()).add(str(key))
        if whole:
            self.whole.add(path)

    def names(self, path: Path) -> bool:
        return path[-1] in self.named.get(path[:-1], ())

    def copies(self, path: Path) -> bool:
        return any(path[:length] in self.whole for length in range(len(path) + 1))

    def covers(self, path: Path) -> bool:
        return self.names(path) or self.copies(path)


def references(text: str) -> list[Path]:
    """The values that a text names outright."""
    return [tuple(name[1:].split(".")) for name in _REFERENCE.findall(text)]


def scan(text: str, reads: Reads, prefix: Path = ()) -> None:
    """`prefix` is where a subchart's values stand among its parent's."""
    template = _Template(reads, prefix)
    for action in _ACTION.findall(text):
        template.act(_nested(iter(_TOKEN.findall(action))))


def _nested(tokens: Iterator[str]) -> list[Any]:
    """Parentheses become lists, which end with their closing token: `)`, or `).key`."""
    words: list[Any] = []
    for token in tokens:
        words.append(_nested(tokens) if token == "(" else token)
        if token.startswith(")"):
            break
    return words


class _Template:
    def __init__(self, reads: Reads, prefix: Path) -> None:
        self._reads, self._prefix = reads, prefix
        self._dots: list[Place] = [()]
        self._variables: dict[str, Place] = {"$": ()}

    def act(self, words: list[Any]) -> None:
        if words[:1] in (["end"], ["else"]):
            self._dots = self._dots[:-1] or [()]
            if words[0] == "end":
                return
            words = words[1:] or ["if"]
        keyword = words[0] if words and words[0] in ("if", "with", "range", "define", "block") else None
        words = words[1:] if keyword else words
        sign = next((index for index, word in enumerate(words) if word in (":=", "=")), -1)
        place = self._evaluate(words[sign + 1 :], testing=keyword == "if")
        # A variable that is assigned again could stand for either value.
        followed = keyword in ("if", "with") or (keyword is None and sign > 0 and words[sign] == ":=")
        self._note(place, whole=not followed)
        for name in words[: max(sign, 0)]:
            self._note(self._variables.get(name) if words[sign] == "=" else None, whole=True)
            self._variables[name] = place if followed else None
        if keyword:
            self._dots.append({"if": self._dots[-1], "with": place, "range": None}.get(keyword, ()))

    def _evaluate(self, words: list[Any], *, testing: bool) -> Place:
        """Return the place that an expression stands for. If it is more than a place, note all that it uses."""
        functions = [word for word in words if isinstance(word, str) and (word[0].isalpha() or word == "|")]
        testing = testing and all(name in _TESTS for name in functions)
        places = [self._place(word, testing=testing) for word in words]
        if len(words) == 1:
            return places[0]
        keys = [word[1:-1] for word in words[2:] if isinstance(word, str) and word[0] in '"`']
        if keys and words[0] in _LOOKUPS and places[1] is not None and len(keys) == len(words) - 2:
            return (*places[1], *keys)
        for place in places:
            self._note(place, whole=not testing)
        return None

    def _place(self, word: Any, *, testing: bool) -> Place:
        if isinstance(word, list):
            fields = word[-1][1:] if word and isinstance(word[-1], str) else ""
            base = self._evaluate(word[:-1], testing=testing and not fields)
        elif word[0] in "$.":
            name, dot, rest = word.partition(".")
            base, fields = self._variables.get(name) if name else self._dots[-1], dot + rest
        else:
            return None
        return None if base is None else (*base, *filter(None, fields.split(".")))

    def _note(self, place: Place, *, whole: bool) -> None:
        if place and "Values" in place[:2]:  # Helpers are often handed the top object inside a dict.
            self._reads.add((*self._prefix, *place[place.index("Values") + 1 :]), whole=whole)
