"""Read YAML as Helm reads it, and remember where each key stands."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Sequence

import yaml

from .._core.files import MIB, read_limited
from .._findings import Finding, StopError
from .._nesting import require_shallow
from . import versions
from .loader import UnreadableError as UnreadableError
from .loader import load_all
from .problems import INVALID, Problem, capped
from .tree import Path, Values, at, holds, merge, paths

_MAX_DOCUMENTS, _MAX_KEYS = 100, 20_000
_RENDERED_ITEMS, _RENDERED_LEVELS = 5_000_000, 200
_MERGE = "tag:yaml.org,2002:merge"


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
    """For charts, and what Helm renders."""
    return list(load_all(text, _RENDERED_ITEMS, _RENDERED_LEVELS))


def parse(text: str | bytes) -> Parsed:
    """For what users write."""
    parsed = Parsed(list(islice(load_all(text), _MAX_DOCUMENTS + 1)))
    if len(parsed.documents) > _MAX_DOCUMENTS:
        raise UnreadableError(f"it has over {_MAX_DOCUMENTS} documents")
    try:
        for root in yaml.compose_all(text, yaml.CSafeLoader):
            _index(root, (), parsed, {})
    except yaml.YAMLError as error:  # All else has been found by now.
        raise UnreadableError("an anchor is defined twice, or used in another document") from error
    return parsed


def read_maps(path: str) -> Parsed:
    try:
        parsed = parse(read_limited(path, MIB))
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    if not all(isinstance(document, dict) for document in parsed.documents):
        raise UnreadableError("its top level is not a map of keys")
    if _has_too_many_keys(parsed.documents):
        raise UnreadableError(f"it has over {_MAX_KEYS} keys")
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
        repeats = capped(repeated(path, first) for path, first in parsed.repeats.items())
        settings.findings += [problem.finding(settings.places.get(problem.path)) for problem in repeats]
    if unreadable:
        raise StopError(*unreadable, *settings.findings)
    _require_small(inline)
    settings.findings += [problem.finding(None) for problem in capped(versions.lost_digits(inline))]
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


def _has_too_many_keys(tree: Any) -> bool:
    return any(islice(paths(tree), _MAX_KEYS, None))


def _require_small(inline: Values) -> None:
    try:
        require_shallow(inline)
        if _has_too_many_keys(inline):
            raise ValueError(f"it has over {_MAX_KEYS} keys")
    except ValueError as error:
        fix = "give only the chart's values that you want to change"
        raise StopError(Finding(INVALID, f"cannot use gpu_operator_values: {error}", fix)) from error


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
