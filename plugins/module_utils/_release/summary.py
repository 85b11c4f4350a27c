"""A change to the release, for people to read."""

from __future__ import annotations

import difflib

import yaml

from .._cluster.objects import Obj
from .._core.redact import redact
from .._values.chart import Chart
from .._values.tree import Values, merge
from . import images
from .change import NOTHING, Change
from .site import Site


def diff(site: Site, change: Change) -> dict[str, str]:
    def text(chart: Chart, values: Values, objects: list[Obj], spec: Obj) -> str:
        names = images.needed(objects, spec, merge(chart.defaults, values))
        return yaml.safe_dump({"chart": chart.version, "images": names, "values": redact(values)})

    release, header = site.release, f"Helm release {site.namespace}/{site.name}"
    hooks = release.hooks() if release and change.action == NOTHING else []
    return {
        "before_header": header,
        "after_header": header,
        "before": text(release.chart, release.values, [*release.objects, *release.hooks()], change.old)
        if release
        else "",
        "after": text(change.chart, change.values, [*change.rendering.objects, *hooks], change.new),
    }


def changed_lines(site: Site, change: Change) -> list[str]:
    """The lines that differ, under the keys that hold them."""
    sides = diff(site, change)
    before, after = (sides[side].splitlines() for side in ("before", "after"))
    lines = list(difflib.unified_diff(before, after, n=len(before) + len(after)))[3:]
    shown, depth = [], 0
    for line in reversed(lines):
        body = line[1:]
        level = len(body) - len(body.lstrip(" -"))
        if line[0] != " " or level < depth:
            shown.append(line)
            depth = level
    return shown[::-1]
