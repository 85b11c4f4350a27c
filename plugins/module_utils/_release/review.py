"""The values check for a release: against its chart, and against what the cluster has."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from .._cluster.api import Api
from .._cluster.objects import name_of
from .._cluster.resources import CONFIG_MAPS, SERVICE_MONITORS
from .._findings import ERROR, WARNING, Finding
from .._values import check, plugin, support
from .._values.check import Rendering
from .._values.problems import Problem
from .._values.tree import Values, at, dotted, get, holds, merge, nest
from . import chart as charts
from .change import NOTHING, Change
from .helm import Helm
from .named import named_objects
from .request import Request
from .site import Site

_MONITORS = (("dcgmExporter", "serviceMonitor", "enabled"), ("operator", "metrics", "serviceMonitor", "enabled"))


def findings(api: Api, helm: Helm, site: Site, request: Request, change: Change) -> list[Finding]:
    settings = request.settings
    if change.action == NOTHING and change.record == site.record and site.record.born:
        return settings.findings  # These values were checked when they were applied.

    def render(values: Values) -> Rendering:
        return charts.render(helm, change.chart, values, site.name, site.namespace)

    found = check.problems(change.chart, change.values, change.rendering, render, settings)
    found += [*_monitors(api, change), *_named(api, site, change)]
    release, old = site.release, set()
    if release and not all(holds(settings.values, problem.path) for problem in found):
        before = check.problems(release.chart, release.values, Rendering(release.objects), render, settings)
        old = {(problem.code, problem.path) for problem in (found if change.action == NOTHING else before)}
    result = [
        *settings.findings,
        *([] if change.action == NOTHING else support.untested(change.chart.version, api.version)),
    ]
    for problem in found:
        if (
            not (release and problem.path)
            or holds(settings.values, problem.path)
            or not holds(release.values, problem.path)
        ):
            result.append(check.finding(problem, settings))
        else:  # What the release has lived with so far is no reason to stop.
            fix = f"{problem.fix} (to drop it from the release, set it to null in gpu_operator_values)"
            severity = WARNING if (problem.code, problem.path) in old else problem.severity
            result.append(
                replace(problem, fix=fix, severity=severity).finding(
                    None, f"it is set on the release {site.namespace}/{site.name}"
                )
            )
    return result


def _monitors(api: Api, change: Change) -> Iterator[Problem]:
    """A chart that has it on by default belongs to an operator that skips it. An earlier one never gets ready."""
    wanted = [
        path for path in _MONITORS if at(change.values, path) and get(change.effective, f"{path[0]}.enabled", True)
    ]
    for path in wanted if wanted and not api.serves(SERVICE_MONITORS) else ():
        what = "asks for a ServiceMonitor, and the cluster has no such kind"
        severity = WARNING if at(change.chart.defaults, path) else ERROR
        yield Problem(
            "servicemonitor-crd-missing",
            path,
            what,
            "install the Prometheus operator first, or set it to false",
            severity,
        )


def _named(api: Api, site: Site, change: Change) -> Iterator[Problem]:
    coming = {(item.get("kind"), name_of(item)) for item in change.rendering.objects}
    coming |= {(kind.kind, name_of(item)) for kind, item in change.objects}
    for path, kind, name in () if change.rendering.error else named_objects(change.effective):
        if (kind.kind, name) in coming:
            continue
        found = api.get(kind, name, site.namespace)
        if found is None:
            fix = f"create the {kind.kind} first, and its namespace if need be"
            yield Problem(
                "values-object-missing", path, f"names the {kind.kind} {site.namespace}/{name}, which is not there", fix
            )
        elif kind is CONFIG_MAPS and path[:2] == plugin.CONFIG:
            as_if_ours = merge(change.effective, nest(plugin.CONFIG, {"create": True, "data": found.get("data") or {}}))
            for problem in plugin.problems(as_if_ours):
                yield replace(
                    problem,
                    path=path,
                    what=f"names a ConfigMap whose {dotted(problem.path[2:])} {problem.what}",
                    below=0,
                )
