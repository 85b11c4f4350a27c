"""Would a Prometheus that scrapes an old exporter also scrape the operator's?"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Mapping

from .._cluster.api import Api, each
from .._cluster.monitors import reads
from .._cluster.objects import Obj, full_name, labels_of, namespace_of, search, selects
from .._cluster.resources import NAMESPACES, POD_MONITORS, PROMETHEUSES, SERVICE_MONITORS, SERVICES, Query
from .._findings import Finding
from .._values.tree import Values, get
from .find import Workload


@dataclass(frozen=True)
class Monitoring:
    prometheuses: list[Obj]
    service_monitors: list[Obj]
    pod_monitors: list[Obj]
    namespaces: list[Obj]
    services: list[Obj]


def observe(api: Api, namespace: str) -> Monitoring:
    """`namespace` is the old exporter's."""
    prometheuses = api.list(Query(PROMETHEUSES))
    queries = [Query(SERVICE_MONITORS), Query(POD_MONITORS), Query(NAMESPACES), Query(SERVICES, namespace)]
    return Monitoring(prometheuses, *(each(api.list, queries) if prometheuses else [[] for _ in queries]))


def gap(monitoring: Monitoring, exporter: Workload, title: str, values: Values, namespace: str) -> Finding | None:
    """`values` and `namespace` are the operator's."""
    pod_labels = labels_of(exporter.template)
    services = [
        item
        for item in monitoring.services
        if selects(search("spec.selector && {matchLabels: spec.selector}", item), pod_labels)
    ]
    home = namespace_of(exporter.item)
    old = [
        ("service", item)
        for item in monitoring.service_monitors
        if any(_targets(item, home, labels_of(service)) for service in services)
    ]
    old += [("pod", item) for item in monitoring.pod_monitors if _targets(item, home, pod_labels)]
    for prometheus in monitoring.prometheuses:
        scraped = next((item for kind, item in old if reads(prometheus, kind, item, monitoring.namespaces)), None)
        if scraped and not _reads_the_operators(prometheus, monitoring, values, namespace):
            needed = {
                "enabled": True,
                "additionalLabels": search("spec.serviceMonitorSelector.matchLabels", prometheus) or {},
            }
            return Finding(
                "servicemonitor-not-selected",
                f"Prometheus {full_name(prometheus)} scrapes the exporter in {title}, and would not "
                "scrape the operator's",
                f"set dcgmExporter.serviceMonitor: {json.dumps(needed)}, and let its "
                f"serviceMonitorNamespaceSelector take {namespace}",
                [f"it selects the monitor {full_name(scraped)}"],
            )
    return None


def is_arranged(api: Api, values: Values, namespace: str) -> bool:
    """Will some Prometheus scrape the operator's exporter through its ServiceMonitor?"""
    monitoring = observe(api, namespace)
    return any(_reads_the_operators(item, monitoring, values, namespace) for item in monitoring.prometheuses)


def _reads_the_operators(prometheus: Obj, monitoring: Monitoring, values: Values, namespace: str) -> bool:
    wanted = get(values, "dcgmExporter.serviceMonitor", {})
    labels = {"app": "nvidia-dcgm-exporter", **(wanted.get("additionalLabels") or {})}
    monitor = {"metadata": {"namespace": namespace, "labels": labels}}
    return bool(wanted.get("enabled")) and reads(prometheus, "service", monitor, monitoring.namespaces)


def _targets(monitor: Obj, namespace: str, labels: Mapping[str, str]) -> bool:
    where = monitor["spec"].get("namespaceSelector") or {}
    in_reach = where.get("any") or namespace in (where.get("matchNames") or [namespace_of(monitor)])
    return bool(in_reach) and selects(monitor["spec"].get("selector"), labels)
