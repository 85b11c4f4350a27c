"""Edits that were made to the ClusterPolicy by hand, as NVIDIA's own docs advise.

Helm patches only the fields that differ between two revisions, and replaces a list whole. So an edit is in danger
only where the two meet, and there it is carried over into the values.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Dict

from .._cluster.objects import Obj, search
from .._core.redact import redact
from .._findings import Finding
from .._values.chart import Chart
from .._values.schema import as_stored
from .._values.tree import Path, Values, at, dotted, flatten, is_variable, merge, nest, unflatten
from .chart import policy_of
from .stored import Release

Flat = Dict[Path, Any]


@dataclass(frozen=True)
class Policy:
    """The spec as the release rendered it, and as it is. An edit that removed a field is None."""

    rendered: Flat = field(default_factory=dict)
    live: Flat = field(default_factory=dict)
    edits: Flat = field(default_factory=dict)

    def carried_over(self, new: Flat, chart: Chart, settings: Values) -> Values:
        """The values that keep the edits which `new` would undo."""
        asked = flatten(settings)
        keys = {path: chart.value_for(path) for path in self._differing(new) if self._touched(path, new)}
        return unflatten({key: self.edits[path] for path, key in keys.items() if key and key not in asked})

    def clashes(self, new: Flat, chart: Chart, settings: Values) -> list[Finding]:
        asked = flatten(settings)
        seen = [
            f"{dotted(path)} is {_shown(path, self.edits[path])} in the ClusterPolicy, and "
            f"{_shown(path, new.get(path))} by the values"
            for path in self._differing(new)
            if chart.value_for(path) in asked or self._touched(path, new)
        ]
        fix = (
            "to keep the edit, copy it into gpu_operator_values; to keep the setting, undo it with `kubectl edit "
            "clusterpolicy`"
        )
        return (
            [Finding("policy-edited", "an edit of the ClusterPolicy contradicts the settings", fix, seen)]
            if seen
            else []
        )

    def after(self, new: Flat) -> Obj:
        """The spec once the release renders `new`."""
        spec = {**dict.fromkeys(self.live), **new, **self.edits}
        return unflatten({path: value for path, value in spec.items() if value is not None})

    def strays(self, new: Flat) -> Obj:
        """A patch for what a failed revision changed. Helm compares with the deployed one, so it would leave that."""
        after = self.after(new)
        stray = [
            path
            for path in {**self.rendered, **self.live}
            if path not in self.edits and self.live.get(path) != new.get(path) == self.rendered.get(path)
        ]
        places = (path[:-1] if is_variable(path) else path for path in stray)
        return merge(*(nest(path, at(after, path)) for path in places))

    def _differing(self, new: Flat) -> list[Path]:
        """Charts leave out a switch that is off."""
        return [
            path
            for path, value in self.edits.items()
            if value != new.get(path) and not (value is False and path not in new)
        ]

    def _touched(self, path: Path, new: Flat) -> bool:
        together = (
            [other for other in {**self.rendered, **new} if other[:-1] == path[:-1]] if is_variable(path) else [path]
        )
        return any(self.rendered.get(other) != new.get(other) for other in together)


def schema_in(crd: Obj | None) -> Obj:
    return search("spec.versions[?name=='v1'].schema.openAPIV3Schema | [0]", crd) or {}


def spec_of(schema: Obj, objects: list[Obj]) -> Flat:
    """As the API server would store it."""
    return flatten(as_stored(schema, policy_of(objects)).get("spec", {}))


def observe(release: Release | None, policy: Obj | None, schema: Obj) -> Policy:
    """`schema` is the cluster's, which is ahead of the release's once an upgrade has begun."""
    if release is None:
        return Policy()
    rendered = spec_of(schema, release.objects)
    live = flatten(policy["spec"]) if policy else rendered
    ours = [rendered, *(spec_of(schema, objects) for objects in release.attempts())]
    edits = {
        path: live.get(path) for path in {**rendered, **live} if all(spec.get(path) != live.get(path) for spec in ours)
    }
    return Policy(rendered, live, edits)


def _shown(path: Path, value: Any) -> str:
    return "not set" if value is None else json.dumps(redact(value, str(path[-1]) if not is_variable(path) else ""))
