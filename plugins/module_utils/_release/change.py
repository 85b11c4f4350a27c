"""Work out what the release should be, and how that differs from what it is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Mapping

import yaml

from .._cluster.api import Api
from .._cluster.objects import Obj, name_of, search
from .._cluster.resources import SERVICES, Resource
from .._redact import redact
from .._values.files import read_values
from .._values.tree import Values, get, merge, nest, subtract
from . import chart as charts
from .chart import Chart
from .helm import Helm
from .operands import DRIVER
from .proxy import Proxy
from .site import Site
from .stored import Record, Release

INSTALL, UPGRADE, NOTHING = "install", "upgrade", "none"


@dataclass(frozen=True)
class Request:
    """The user's settings."""

    chart: str
    version: str | None
    values: Values
    proxy: Proxy
    allow_disruption: bool

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Request:
        values = merge(*map(read_values, params["values_files"]), params["release_values"])
        return cls(
            params["chart"], params["version"], values, Proxy.from_option(params["proxy"]), params["allow_disruption"]
        )


@dataclass(frozen=True)
class Change:
    """`objects` are the Secrets and ConfigMaps to write. `old` and `new` are the ClusterPolicy's rendered spec."""

    action: str
    chart: Chart
    values: Values
    record: Record
    objects: list[tuple[Resource, Obj]] = field(default_factory=list)
    old: Obj = field(default_factory=dict)
    new: Obj = field(default_factory=dict)

    @property
    def effective(self) -> Values:
        return merge(self.chart.defaults, self.values)


def next_values(live: Values, record: Record, settings: Values) -> Values:
    """Settings win. One that was dropped falls back to what we derived. What others set on the release stays."""
    dropped = subtract(record.applied, settings, same_value=False)
    values = merge(subtract(live, dropped, same_value=True), settings, env_by_name=True)
    return merge(values, subtract(record.derived, values, same_value=False), env_by_name=True)


def prepare(api: Api, helm: Helm, site: Site, request: Request, derive: Callable[[Values], Values]) -> Change:
    """`derive` turns the chart's defaults into the values that suit the fleet. Only a first install asks it."""
    release = site.release
    chart = _chart_for(helm, request, release)
    new_chart = release is None or not _is_installed(chart, release)
    derived = site.record.derived if release else derive(chart.defaults)
    live = release.values if release else {}
    running_driver = release and search("spec.driver.version", site.policy)
    if new_chart and running_driver and not get(live, "driver.version"):
        derived = merge(derived, nest("driver.version", running_driver))
    settings, objects = request.values, []
    if request.proxy != Proxy() and DRIVER.enabled(merge(chart.defaults, derived, live, settings)):
        api_address = search("spec.clusterIP", api.get(SERVICES, "kubernetes", "default"))
        proxy_values, wanted = request.proxy.for_driver(site.namespace, api_address)
        settings = merge(proxy_values, settings, env_by_name=True)
        objects = [
            (kind, item)
            for kind, item in wanted
            if search("data", api.get(kind, name_of(item), site.namespace)) != item["data"]
        ]
    values = next_values(live, Record(derived, site.record.applied), settings)
    if release and release.status == "deployed" and not new_chart and values == live and site.policy:
        return Change(NOTHING, chart, values, site.record, objects)
    if not chart.path:
        chart = charts.fetch(helm, request.chart, chart.version, request.proxy)
    rendered = charts.render(helm, chart, values, f"--namespace={site.namespace}", site.name)
    old = charts.policy_spec(release.objects()) if release else {}
    action = UPGRADE if release else INSTALL
    return Change(action, chart, values, Record(derived, settings), objects, old, charts.policy_spec(rendered))


def diff(site: Site, change: Change) -> dict[str, str]:
    def text(version: str, values: Values) -> str:
        return yaml.safe_dump({"chart": version, "values": redact(values)})

    header = f"Helm release {site.namespace}/{site.name}"
    before = text(site.release.version, site.release.values) if site.release else ""
    return {
        "before_header": header,
        "after_header": header,
        "before": before,
        "after": text(change.chart.version, change.values),
    }


def _chart_for(helm: Helm, request: Request, release: Release | None) -> Chart:
    """A release that keeps its chart needs no download to find that nothing changes: Helm stored the defaults."""
    keeps_version = release and charts.same_version(request.version or release.version, release.version)
    if release and keeps_version and not charts.is_fixed(request.chart):
        return Chart("", release.version, release.defaults)
    return charts.fetch(helm, request.chart, request.version or charts.DEFAULT_VERSION, request.proxy)


def _is_installed(chart: Chart, release: Release) -> bool:
    """Charts from git share one version, so defaults are compared too. Helm stores the subchart's with them."""
    return chart.version == release.version and merge(release.defaults, chart.defaults) == release.defaults
