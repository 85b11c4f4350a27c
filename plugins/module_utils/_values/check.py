"""Check values against a chart, before any change and with no cluster."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Callable, Iterator

from .._cluster.objects import Obj
from .._core.redact import redact_text
from .._findings import Finding
from . import keys, plugin, schema, templates, versions
from .chart import Chart
from .files import Settings
from .problems import INVALID, Problem, capped
from .tree import Path, Values, dotted, get, holds, merge, paths

_MAX_VIOLATIONS = 500


@dataclass(frozen=True)
class Rendering:
    """What `helm template` gives: objects, or an error."""

    objects: list[Obj] = field(default_factory=list)
    error: str = ""


def problems(
    chart: Chart, values: Values, rendering: Rendering, render: Callable[[Values], Rendering], settings: Settings
) -> list[Problem]:
    """`render` is asked only if something is wrong, to tell whether it is the chart's own doing."""
    words = None if rendering.error else set(re.findall(r"\w+", json.dumps(rendering.objects).replace("\\n", " ")))
    effective = merge(chart.defaults, values)
    found = [*keys.problems(chart, values, settings.anchors, words), *capped(plugin.problems(effective))]
    refused = {problem.path for problem in found}
    found += [problem for problem in versions.problems(chart.defaults, values) if problem.path not in refused]
    if (
        get(effective, "driver.usePrecompiled") is True
        and "." in str(get(effective, "driver.version"))
        and "nvcr.io" in str(get(effective, "driver.repository"))
    ):
        what = "needs driver.version to be a branch, since that is how NVIDIA tags these images"
        found.append(Problem(INVALID, ("driver", "usePrecompiled"), what, 'set it as in driver.version: "580"'))
    named = {problem.path for problem in found}
    more = (
        [_not_rendered(chart, values, rendering.error)]
        if rendering.error
        else _against_crds(chart, values, rendering, render)
    )
    return found + [
        problem for problem in more if not any(problem.path[:end] in named for end in range(1, len(problem.path) + 1))
    ]


def finding(problem: Problem, settings: Settings, origin: str = "") -> Finding:
    return problem.finding(settings.places.get(problem.path), origin)


def _against_crds(
    chart: Chart, values: Values, rendering: Rendering, render: Callable[[Values], Rendering]
) -> list[Problem]:
    found = list(islice(_violations(chart, rendering), _MAX_VIOLATIONS))
    if not found:
        return []
    the_charts_own = set(_violations(chart, render({})))
    given = set(paths(values))
    # A field nearly always ends as its value does: NVIDIADriver's spec.env comes from driver.env.
    by_ending = {
        path[start:]: path
        for path in sorted(given, key=lambda path: (-len(path), dotted(path)))
        for start in range(len(path))
    }
    result: dict[Path, Problem] = {}
    for kind, problem in (item for item in found if item not in the_charts_own):
        inner = problem.path[1:]
        path = next((by_ending[inner[start:]] for start in range(len(inner)) if inner[start:] in by_ending), None)
        result[path or problem.path] = replace(problem, path=path or (kind, *problem.path))
    return list(result.values())


def _violations(chart: Chart, rendering: Rendering) -> Iterator[tuple[str, Problem]]:
    for item in rendering.objects:
        rules = chart.schema(item).get("properties", {}).get("spec")
        for problem in schema.violations(rules, item.get("spec") or {}) if rules else ():
            yield item["kind"], replace(problem, path=("spec", *problem.path))


def _not_rendered(chart: Chart, values: Values, error: str) -> Problem:
    """Helm names a template's line. The values on it, and in the condition above it, are the ones at fault."""
    said = " ".join(redact_text(error).partition("\n\nUse --debug")[0].split())[:600]
    place = re.search(r"/(templates/[\w./-]+):(\d+):\d+", error)
    lines = (
        chart.texts("templates").get(place[1], "").splitlines()[max(int(place[2]) - 2, 0) : int(place[2])]
        if place
        else []
    )
    suspects = [path for path in dict.fromkeys(templates.references("\n".join(lines))) if holds(values, path)]
    if not suspects:
        return Problem(
            "chart-render-failed", (), f"the chart does not render with these values: {said}", "correct them"
        )
    others = "".join(f"with {dotted(path)} " for path in suspects[:-1])
    return Problem("chart-render-failed", suspects[-1], f"{others}keeps the chart from rendering: {said}", "correct it")
