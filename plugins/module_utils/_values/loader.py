"""Plain data from YAML, as Helm and kubectl read it, within limits.

libyaml parses. The data is put together from its events, since PyYAML's tree of nodes takes ten times the time and
memory, and a limit could be applied only once that tree was built.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Iterator

import yaml

from .._nesting import MAX_DEPTH
from .versions import as_written

MAX_ITEMS = 200_000
_ITEM_BYTES = 100  # A long text counts as several items.
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", *(_TAG + name for name in ("str", "timestamp", "value", "binary")))  # Helm has no dates.
_TYPED_TAGS = tuple(_TAG + name for name in ("int", "float", "bool", "null"))
_COLLECTION_TAGS = (None, "!", f"{_TAG}map", f"{_TAG}seq")
_PYYAML = yaml.SafeLoader("")


class UnreadableError(Exception):
    """Its text never quotes the file, which may hold a secret."""


@dataclass
class _Anchored:
    value: Any
    text: str
    items: int
    levels: int


def load_all(text: str | bytes, max_items: int = MAX_ITEMS, max_depth: int = MAX_DEPTH) -> Iterator[Any]:
    """Each document that is not empty. The limits count aliases as expanded."""
    parser = yaml.CBaseLoader(text)
    builder = _Builder(parser, max_items, max_depth)
    try:
        for event in iter(parser.get_event, None):
            document = builder.value(parser.get_event(), 0) if type(event) is yaml.DocumentStartEvent else None
            if document is not None:
                yield document
    except yaml.MarkedYAMLError as error:
        lines = text.count("\n") if isinstance(text, str) else text.count(b"\n")  # libyaml adds one at the end.
        line = min(error.problem_mark.line, lines) + 1 if error.problem_mark else "?"
        raise UnreadableError(f"line {line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise UnreadableError("it is not text in UTF-8, or in UTF-16 with a byte order mark") from error


class _Builder:
    def __init__(self, parser: Any, max_items: int, max_depth: int) -> None:
        self._next, self._max_items, self._max_depth = parser.get_event, max_items, max_depth
        self._anchors: dict[str, _Anchored] = {}
        self._items = self._repeated = self._deepest = 0

    def value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._new(event, depth)
        self._anchors[event.anchor] = _Anchored(None, "", self._max_items, 0)  # An alias inside it would have no end.
        items, deepest, self._deepest = self._items, self._deepest, depth
        value = self._new(event, depth)
        text = getattr(event, "value", "")
        self._anchors[event.anchor] = _Anchored(value, text, self._items - items, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _new(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.ScalarEvent:
            self._items += 1 + len(event.value) // _ITEM_BYTES
            if self._items > self._max_items:
                raise self._too_large()
            return _tagged(event) if event.tag else event.value if event.style else _plain(event.value)
        self._count(1, depth + 1)
        if event.tag not in _COLLECTION_TAGS:
            raise _unknown_tag(event)
        if type(event) is yaml.MappingStartEvent:
            return self._map(depth + 1)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self.value(event, depth + 1))
        return items

    def _map(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(at_key := self._next()) is not yaml.MappingEndEvent:
            key = self.value(at_key, depth)
            value = self.value(at_value := self._next(), depth)
            if key == "<<" and not getattr(at_key, "style", ""):
                merged.update(_merged(value, at_key))
                continue
            key = key if type(key) is str else _as_key(key, at_key)
            if type(value) in (int, float):
                text = self._anchors[at_value.anchor].text if at_value.anchor else at_value.value
                value = as_written(key, value, text)
            own[key] = value
        return {**merged, **own} if merged else own

    def _alias(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise _at(event, "an alias has no anchor; put text that starts with * in quotes")
        self._count(anchored.items, depth + anchored.levels)
        self._repeated += anchored.items
        if self._repeated > MAX_ITEMS:
            raise UnreadableError(f"its aliases repeat over {MAX_ITEMS} items")
        return anchored.value

    def _count(self, items: int, depth: int) -> None:
        self._items += items
        self._deepest = max(self._deepest, depth)
        if self._items > self._max_items or depth > self._max_depth:
            raise self._too_large()

    def _too_large(self) -> UnreadableError:
        limits = f"{self._max_items} items or {self._max_depth} levels"
        return UnreadableError(f"with its aliases expanded, it has over {limits}")


@lru_cache(maxsize=8192)  # Most words of a large file repeat, and so share one object.
def _plain(text: str) -> Any:
    """Helm has no base-60 numbers, and JSON has no infinity."""
    tag = _PYYAML.resolve(yaml.ScalarNode, text, (True, False))
    try:
        value = _typed(tag, text) if tag in _TYPED_TAGS and ":" not in text else text
    except ValueError:
        return text
    return text if isinstance(value, float) and not math.isfinite(value) else value


def _typed(tag: str, text: str) -> Any:
    return _PYYAML.yaml_constructors[tag](_PYYAML, yaml.ScalarNode(tag, text))


def _tagged(event: Any) -> Any:
    if event.tag not in (*_TEXT_TAGS, *_TYPED_TAGS):
        raise _unknown_tag(event)
    try:
        return event.value if event.tag in _TEXT_TAGS else _typed(event.tag, event.value)
    except (LookupError, ValueError):
        raise _at(event, "a value does not fit its !!tag") from None


def _merged(value: Any, event: Any) -> dict[str, Any]:
    """Of several maps, the first wins."""
    maps = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) for item in maps):
        raise _at(event, "<< needs a map, or a list of maps")
    return {key: item[key] for item in reversed(maps) for key in item}


def _as_key(key: Any, event: Any) -> str:
    if isinstance(key, (dict, list)):
        raise _at(event, "a map or a list stands where a key belongs; a {{ variable }} is not filled in in this file")
    return str(key).lower() if isinstance(key, bool) else str(key)


def _unknown_tag(event: Any) -> UnreadableError:
    """Only a well-known tag is named: any other may be a password that starts with an exclamation mark."""
    tag = event.tag.replace(_TAG, "!!")
    name = f"the tag {tag}" if tag in ("!!set", "!!omap", "!!pairs", "!vault", "!unsafe") else "a !tag"
    return _at(event, f"{name} is not read here; write a plain map, list or text, and quote text that starts with !")


def _at(event: Any, reason: str) -> UnreadableError:
    return UnreadableError(f"line {event.start_mark.line + 1}: {reason}")
