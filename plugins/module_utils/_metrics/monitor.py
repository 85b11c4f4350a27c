"""The exporter's ServiceMonitor: who reads it, and the values that get it read."""

from __future__ import annotations

from dataclasses import dataclass

from .._cluster.monitors import reads
from .._cluster.objects import Obj, name_of, search
from .._diagnosis.snapshot import Snapshot
from .._values.tree import Values

EXPORTER = "nvidia-dcgm-exporter"
_NODE_NAME = {"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"}


@dataclass(frozen=True)
class Monitors:
    prometheuses: list[Obj]
    service_monitors: list[Obj]
    namespaces: list[Obj]


def monitor_in(seen: Snapshot) -> Obj:
    return next(iter(seen.all("ServiceMonitor")), {})


def readers(seen: Snapshot) -> list[Obj]:
    monitor = monitor_in(seen)
    return [
        item for item in seen.all("Prometheus") if monitor and reads(item, "service", monitor, seen.all("Namespace"))
    ]


def values_for(monitors: Monitors, namespace: str) -> Values:
    """For `dcgmExporter.serviceMonitor`. The labels suit one Prometheus, since a second would store it all again."""

    def rank(prometheus: Obj) -> tuple[bool, bool, int]:
        ours = {"metadata": {"namespace": namespace, "labels": {"app": EXPORTER, **_labels_for(prometheus)}}}
        read = [name_of(item) for item in monitors.service_monitors if reads(prometheus, "service", item, spaces)]
        return reads(prometheus, "service", ours, spaces), any("dcgm" in name for name in read), len(read)

    spaces = monitors.namespaces
    labels = _labels_for(max(monitors.prometheuses, key=rank, default={}))
    return {"enabled": True, "relabelings": [dict(_NODE_NAME)], **({"additionalLabels": labels} if labels else {})}


def _labels_for(prometheus: Obj) -> dict[str, str]:
    selector = search("spec.serviceMonitorSelector", prometheus) or {}
    asked = {
        rule["key"]: (rule.get("values") or ["true"])[0]
        for rule in selector.get("matchExpressions") or ()
        if rule["operator"] in ("In", "Exists")
    }
    return {**asked, **(selector.get("matchLabels") or {})}
