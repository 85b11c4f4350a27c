"""Read YAML as Helm reads it, and remember where each key stands."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

import yaml

from .._findings import Finding, StopError
from .._nesting import MAX_DEPTH
from .problems import Problem
from .tree import Path, Values, at, holds, merge

MAX_BYTES = 1024 * 1024
MAX_ITEMS = 200_000
_ITEM_BYTES = 100  # A long text counts as several items.
_MERGE = "tag:yaml.org,2002:merge"


class _Loader(yaml.CSafeLoader):
    """Helm has no dates, no base-60 numbers, and no keys but strings."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = super().construct_mapping(node, deep).items()
        return {str(key).lower() if isinstance(key, bool) else str(key): value for key, value in pairs}

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)


class UnreadableError(Exception):
    """Its text never quotes the file, which may hold a secret."""


@dataclass
class Parsed:
    """`anchors` are the keys that hold something which an alias repeats. `repeats` are keys written twice."""

    documents: list[Any] = field(default_factory=list)
    lines: dict[Path, int] = field(default_factory=dict)
    anchors: set[Path] = field(default_factory=set)
    repeats: dict[Path, int] = field(default_factory=dict)


@dataclass
class Settings:
    """The user's values. `places` has the file and line of each key that came from a file."""

    values: Values = field(default_factory=dict)
    places: dict[Path, tuple[str, int]] = field(default_factory=dict)
    anchors: set[Path] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)


def documents(text: str | bytes) -> list[Any]:
    return [document for document in yaml.load_all(text, _Loader) if document is not None]


def parse(text: str | bytes, max_items: int = MAX_ITEMS) -> Parsed:
    """For what users write."""
    parsed = Parsed()
    try:
        _check_size(text, max_items)
        for root in yaml.compose_all(text, _Loader):
            _index(root, (), parsed, {})
            parsed.documents.append(_Loader("").construct_document(root))
    except yaml.MarkedYAMLError as error:
        raise UnreadableError(
            f"line {error.problem_mark.line + 1 if error.problem_mark else '?'}: {error.problem}"
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        raise UnreadableError(str(error).splitlines()[0]) from error
    except LookupError as error:
        raise UnreadableError("a value does not fit its !!tag") from error
    parsed.documents = [document for document in parsed.documents if document is not None]
    return parsed


def read_maps(path: str, limit: int = MAX_BYTES) -> Parsed:
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    if len(data) > limit:
        raise UnreadableError(f"it is larger than {limit >> 20} MiB")
    parsed = parse(data)
    if not all(isinstance(document, dict) for document in parsed.documents):
        raise UnreadableError("its top level is not a map of keys")
    return parsed


def read_settings(files: Sequence[str], inline: Values) -> Settings:
    """A later file wins, and `inline` wins over all."""
    settings, unreadable = Settings(), []
    for name in files:
        try:
            parsed = read_maps(name)
        except UnreadableError as error:
            fix = "correct the file or its path"
            unreadable.append(Finding("values-file-invalid", f"cannot read the values file {name}", fix, [str(error)]))
            continue
        settings.values = merge(settings.values, *parsed.documents)
        settings.places.update({path: (name, line) for path, line in parsed.lines.items()})
        settings.anchors |= parsed.anchors
        settings.findings += [
            repeated(path, first).finding(settings.places[path]) for path, first in parsed.repeats.items()
        ]
    if unreadable:
        raise StopError(*unreadable, *settings.findings)
    settings.values = merge(settings.values, inline)
    settings.places = {
        path: place
        for path, place in settings.places.items()
        if not holds(inline, path) or isinstance(at(inline, path), dict)
    }
    return settings


def repeated(path: Path, first_line: int) -> Problem:
    return Problem(
        "values-key-repeated", path, f"is written twice, so what line {first_line} sets is lost", "merge the two"
    )


def _check_size(text: str | bytes, max_items: int) -> None:
    """On the stream of events, before anything is built from it."""
    count = repeated = 0
    opened: list[tuple[str | None, int, int]] = []  # Anchor, the count at its start, and its deepest level so far.
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Loader):
        items, depth = 1, len(opened)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count, depth))
            sizes[event.anchor] = (max_items, 0)  # An alias inside its own anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, depth = opened.pop()
            items, sizes[anchor] = 0, (count - start, depth - len(opened))
        elif isinstance(event, yaml.AliasEvent):
            items, levels = sizes.get(event.anchor, (1, 0))
            depth += levels
            repeated += items
        elif isinstance(event, yaml.ScalarEvent):
            items += len(event.value) // _ITEM_BYTES
            sizes[event.anchor] = (items, 0)
        count += items
        if opened:
            opened[-1] = (*opened[-1][:2], max(opened[-1][2], depth))
        if count > max_items or depth > MAX_DEPTH:
            raise UnreadableError(f"with its aliases expanded, it has over {max_items} items or {MAX_DEPTH} levels")
        if repeated > MAX_ITEMS:
            raise UnreadableError(f"its aliases repeat over {MAX_ITEMS} items")


def _index(node: yaml.Node, path: Path, parsed: Parsed, first: dict[int, Path]) -> None:
    home = first.setdefault(id(node), path)
    if home != path:
        parsed.anchors.update(home[:length] for length in range(1, len(home) + 1))
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            parsed.lines[(*path, index)] = item.start_mark.line + 1
            _index(item, (*path, index), parsed, first)
    elif isinstance(node, yaml.MappingNode):
        own: dict[Path, int] = {}
        for key, value in sorted(node.value, key=lambda pair: pair[0].tag != _MERGE):
            if key.tag == _MERGE:
                for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    _index(merged, path, parsed, first)
                continue
            here = (*path, str(key.value))
            if here in own:
                parsed.repeats.setdefault(here, own[here])
            own[here] = parsed.lines[here] = key.start_mark.line + 1
            _index(value, here, parsed, first)
