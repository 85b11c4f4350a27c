"""Keys that the chart never reads, and values of a kind that its templates would misread."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Collection, Iterator

from .chart import Chart
from .problems import INVALID, UNKNOWN_KEY, Problem, capped, instead, nearest, stem
from .templates import references
from .tree import Path, Values, at

_IMAGE_KEYS = ("repository", "image", "version")


def problems(chart: Chart, values: Values, anchors: Collection[Path], words: Collection[str] | None) -> list[Problem]:
    """`words` are all that the rendered chart holds, or None if it did not render."""
    # A value can be a template that reads another, as in extraObjects.
    read_by_values = {path[:length] for path in references(json.dumps(values)) for length in range(1, len(path) + 1)}
    return capped(_Keys(chart, anchors, read_by_values, words).walk(values, ()))


@dataclass
class _Keys:
    chart: Chart
    anchors: Collection[Path]
    read_by_values: Collection[Path]
    words: Collection[str] | None

    def walk(self, values: Values, parent: Path) -> Iterator[Problem]:
        defaults, reads = self._defaults(parent), self.chart.reads
        for key, value in values.items():
            path, default = (*parent, key), defaults.get(key)
            if value is None and default and key in _IMAGE_KEYS and "image" in defaults:
                yield Problem(
                    INVALID,
                    path,
                    "is null, which leaves the image without a name",
                    f"for the chart's own, set it to {default}",
                )
            if value is None or value == default or (path in self.read_by_values and not reads.names(path)):
                continue
            is_map = isinstance(value, dict) and isinstance(default, dict)
            if reads.names(path) or is_map or (key in defaults and reads.copies(path)):
                yield from self._kind(path, value, default)
                yield from self.walk(value, path) if isinstance(value, dict) else ()
            elif key in defaults:
                yield Problem(
                    UNKNOWN_KEY, path, "is in the chart's values.yaml, but no template reads it", "take it out"
                )
            else:
                yield from self._unlisted(path)

    def _unlisted(self, path: Path) -> Iterator[Problem]:
        key, parent = str(path[-1]), path[:-1]
        known = self._known(parent)
        if self.chart.reads.copies(path):
            below = (self._defaults((*parent, name)) for name in self._defaults(parent))
            slip = any(stem(key) == stem(name) for name in known) or any(key in inner for inner in below)
            # One template can copy a map whole while another, the one in use, picks keys from it.
            dropped = (
                parent in self.chart.reads.named
                and self.words is not None
                and key.isidentifier()
                and key not in self.words
            )
            if not (slip or dropped):
                return
        meant = self._meant(path)
        if meant or path not in self.anchors:
            yield Problem(UNKNOWN_KEY, path, "is not a key that the chart reads", instead(meant, known))

    def _meant(self, path: Path) -> Path | None:
        """The same key spelt another way, then the same key at another level, then a key that looks alike."""
        key, parent = str(path[-1]), path[:-1]
        split = (*parent, *key.split("."))
        if "." in key and split[-2:-1] and self.chart.reads.covers(split) and not self.chart.reads.copies(path):
            return split
        known = self._known(parent)
        lower = [(*parent, name) for name in sorted(known)]
        for places in ([parent], [parent[:-1]], lower):
            found = [(*place, name) for place in places for name in self._known(place) if stem(name) == stem(key)]
            if len(found) == 1:
                return found[0]
        alike = nearest(key, known)
        return (*parent, alike) if alike else None

    def _kind(self, path: Path, value: Any, default: Any) -> Iterator[Problem]:
        picked_from = path in self.chart.reads.named and not self.chart.reads.copies(path)
        if not isinstance(value, dict) and (picked_from or (value and isinstance(default, dict))):
            yield Problem(INVALID, path, "must be a map of keys", "see the chart's values.yaml for its keys")
        elif value and isinstance(default, list) and not isinstance(value, list):
            yield Problem(INVALID, path, "must be a list", "start each item with a dash")
        elif isinstance(default, bool) and not isinstance(value, bool) and value != "true":
            yield Problem(
                INVALID, path, "must be true or false", "write it without quotes: templates take any text as true"
            )

    def _defaults(self, path: Path) -> Values:
        found = at(self.chart.defaults, path)
        return found if isinstance(found, dict) else {}

    def _known(self, path: Path) -> set[str]:
        return self.chart.reads.named.get(path, set()).union(
            self._defaults(path) if self.chart.reads.copies(path) else ()
        )
