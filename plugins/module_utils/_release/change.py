"""Work out what the release should be, and how that differs from what it is."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Callable, Sequence

from .._cluster import ranges
from .._cluster.api import Api
from .._cluster.objects import Obj, name_of, search
from .._cluster.resources import CRDS, POLICIES, Resource
from .._values.chart import Chart
from .._values.check import Rendering
from .._values.tree import Values, at, env_list, flatten, get, leaves, merge, nest, subtract, unflatten
from . import chart as charts
from . import edits, network
from .helm import Helm
from .request import Request
from .site import Site, require_helm_release
from .stored import Record, Release

INSTALL, UPGRADE, NOTHING = "install", "upgrade", "none"
CONFIG_DIGEST = "GPUOPS_PLUGIN_CONFIG"


@dataclass(frozen=True)
class Change:
    """`objects` are the Secrets and ConfigMaps to write. `direct` are the cluster's additions to no_proxy.

    `schema` is that of the cluster's ClusterPolicy.
    """

    action: str
    chart: Chart
    new_chart: bool
    values: Values
    record: Record
    rendering: Rendering
    policy: edits.Policy
    objects: Sequence[tuple[Resource, Obj]] = ()
    direct: Sequence[str] = ()
    schema: Obj = field(default_factory=dict)

    @cached_property
    def rendered(self) -> edits.Flat:
        objects = self.rendering.objects
        return edits.spec_of(self.chart.schema(charts.policy_of(objects)) if self.new_chart else self.schema, objects)

    @cached_property
    def old(self) -> Obj:
        """The ClusterPolicy's spec, now."""
        return unflatten(self.policy.live)

    @cached_property
    def new(self) -> Obj:
        return self.policy.after(self.rendered)

    @cached_property
    def effective(self) -> Values:
        return merge(merge(self.chart.defaults, self.values), unflatten(self.policy.edits), env_by_name=True)


def next_values(live: Values, record: Record, settings: Values) -> Values:
    """Settings win. One that was dropped falls back to what we derived. What others set on the release stays."""
    for applied in (record.applied, *record.earlier):
        live = subtract(live, subtract(applied, settings, same_value=False), same_value=True)
    values = merge(live, settings, env_by_name=True)
    return merge(values, subtract(record.derived, values, same_value=False), env_by_name=True)


def prepare(api: Api, helm: Helm, site: Site, request: Request, derive: Callable[[Chart], Values]) -> Change:
    """`derive` gives the values that suit the fleet. Only a first install asks it."""
    require_helm_release(site)
    release = site.release
    chart = _chart_for(helm, request, release)
    new_chart = release is None or not _is_installed(chart, release.chart)
    schema = edits.schema_in(api.get(CRDS, f"{POLICIES.plural}.{POLICIES.group}")) if release else {}
    policy = edits.observe(release, site.policy, schema)
    live = release.values if release else {}
    record = site.record if release else Record(derive(chart), {}, installed=True, crds=site.record.crds)
    if release and new_chart and not get(live, "driver.version"):
        running = search("spec.driver.version", site.policy) or get(release.chart.defaults, "driver.version")
        record = replace(record, derived=merge(record.derived, nest("driver.version", running)))
    direct = ranges.observe(api, list(site.nodes.values())) if request.proxy.http else []
    others = next_values(live, record, {})
    settings, wanted = network.settings(
        request, chart, merge(others, unflatten(policy.edits), env_by_name=True), site.namespace, direct
    )
    record = remembering(record, others, settings)
    objects = [
        (kind, item)
        for kind, item in wanted
        if search("data", api.get(kind, name_of(item), site.namespace)) != item["data"]
    ]
    values = _reloading_plugin(chart, live, next_values(live, record, settings))
    change = Change(
        UPGRADE if release else INSTALL,
        chart,
        new_chart,
        values,
        replace(record, applied=settings),
        Rendering(),
        policy,
        objects,
        direct,
        schema,
    )
    if release and release.status == "deployed" and not new_chart and values == live and site.policy:
        return replace(change, action=NOTHING, rendering=Rendering(release.objects))
    chart = chart if chart.path else charts.fetch(helm, request, chart.version)
    change = replace(change, chart=chart, rendering=charts.render(helm, chart, values, site.name, site.namespace))
    kept = {} if change.rendering.error else policy.carried_over(change.rendered, chart, settings)
    if kept:
        values = _adding(chart, values, kept)
        change = replace(change, values=values, rendering=charts.render(helm, chart, values, site.name, site.namespace))
    return change


def remembering(record: Record, others: Values, settings: Values) -> Record:
    """What a setting displaces comes back when the setting is dropped. What a null removes does not."""
    asked = flatten(settings)
    displaced = unflatten({path: value for path, value in flatten(others).items() if path in asked})
    return replace(record, derived=merge(record.derived, displaced, env_by_name=True))


def _adding(chart: Chart, values: Values, more: Values) -> Values:
    """A list of variables would replace the chart's own, so it starts from that."""
    lists = [path for path, _ in leaves(more) if path[-1] == "env" and at(values, path) is None]
    return merge(values, *(nest(path, at(chart.defaults, path) or []) for path in lists), more, env_by_name=True)


def known_to(chart: Chart, values: Values) -> Values:
    return merge(*(nest(path, value) for path, value in leaves(values) if chart.reads.covers(path)))


def _reloading_plugin(chart: Chart, live: Values, values: Values) -> Values:
    """The plugin reads its ConfigMap only when it starts, so new text under the old name has to change its pods."""
    old, new = (get(tree, "devicePlugin.config", {}) for tree in (live, values))
    if not get(old, "data") or get(old, "name") != get(new, "name") or get(old, "data") == get(new, "data"):
        return values
    env = env_list(
        {CONFIG_DIGEST: hashlib.sha256(json.dumps(get(new, "data"), sort_keys=True).encode()).hexdigest()[:12]}
    )
    return _adding(chart, values, {"devicePlugin": {"env": env}, "gfd": {"env": env}})


def _chart_for(helm: Helm, request: Request, release: Release | None) -> Chart:
    """A release that keeps its chart needs no download to find that nothing changes: Helm stored a copy."""
    if (
        release
        and not charts.is_fixed(request.chart)
        and charts.same_version(request.version or release.chart.version, release.chart.version)
    ):
        return release.chart
    return charts.fetch(helm, request)


def _is_installed(chart: Chart, stored: Chart) -> bool:
    """Charts from git share one version, so defaults are compared too. Helm stores the subchart's with them."""
    own = {key: value for key, value in chart.own_defaults.items() if key not in chart.subcharts}
    return chart.version == stored.version and merge(stored.defaults, own) == stored.defaults
