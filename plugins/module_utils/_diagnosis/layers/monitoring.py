"""The exporter, and the way from it to Prometheus."""

from __future__ import annotations

from typing import Iterator

from ..._cluster.monitors import reads
from ..._cluster.objects import condition, full_name, is_ready, labels_of, name_of, search
from ..._findings import ERROR, INFO, WARNING, Finding
from ..signature import Signature
from ..snapshot import Snapshot

_EXPORTER = "(nvidia-)?dcgm-exporter|exporter"
_NAME = "nvidia-dcgm-exporter"

SIGNATURES = (
    Signature(
        "port-taken",
        _EXPORTER,
        "bind: [Aa]ddress (already )?in use",
        "listen tcp :9400: bind: address already in use",
        "something else holds the exporter's port on the host",
        "run the role gpu_conflicts, or set dcgmExporter.hostNetwork: false",
        failures=2,
    ),
    Signature(
        "dcgm-unreachable",
        _EXPORTER,
        r"Error connecting to nv-hostengine|Host engine connection invalid|remote hostengine at "
        r".{0,99}\n.{0,99}Encountered a failure",
        "Error connecting to nv-hostengine: Host engine connection invalid/disconnected",
        "the exporter cannot reach DCGM's host engine",
        "keep one host engine on the node, and check dcgm.enabled and DCGM_REMOTE_HOSTENGINE_INFO",
        failures=4,
    ),
)


def in_cluster(snapshot: Snapshot) -> Iterator[Finding]:
    exporter = search("spec.dcgmExporter", snapshot.policy)
    if not exporter or exporter.get("enabled") is False:
        return
    wanted, prometheuses = search("serviceMonitor.enabled", exporter), snapshot.all("Prometheus")
    monitor = next((item for item in snapshot.all("ServiceMonitor") if name_of(item) == _NAME), None)
    # Before v26.7 the operator then stays notReady for that state alone, with no exporter pod to blame.
    message = condition(snapshot.policy, "Error").get("message", "")
    blocks = "state-dcgm-exporter" in message and all(
        is_ready(pod) for pod in snapshot.all("Pod") if labels_of(pod).get("app") == _NAME
    )
    if wanted and ("ServiceMonitor" in snapshot.absent or (blocks and snapshot.absent_may_include("ServiceMonitor"))):
        summary = "a ServiceMonitor is asked for, and the cluster has no such kind"
        fix = "install the Prometheus operator, or set dcgmExporter.serviceMonitor.enabled: false"
        seen = [f"ClusterPolicy {name_of(snapshot.policy)}: {message}"] if blocks else []
        yield Finding("servicemonitor-crd-missing", summary, fix, seen, severity=ERROR if blocks else INFO)
    elif prometheuses and not wanted:
        fix = "set dcgmExporter.serviceMonitor.enabled: true, unless it is scraped in another way"
        yield Finding(
            "servicemonitor-absent",
            "the cluster has a Prometheus, and the exporter has no ServiceMonitor",
            fix,
            severity=WARNING,
        )
    elif (
        prometheuses
        and monitor
        and not any(reads(item, "service", monitor, snapshot.all("Namespace")) for item in prometheuses)
    ):
        seen = [
            f"Prometheus {full_name(item)} takes labels {item['spec'].get('serviceMonitorSelector')} in "
            f"namespaces {item['spec'].get('serviceMonitorNamespaceSelector', 'of its own')}"
            for item in prometheuses
        ]
        fix = (
            "add those labels as dcgmExporter.serviceMonitor.additionalLabels, and let it take the operator's namespace"
        )
        yield Finding(
            "servicemonitor-not-selected",
            "no Prometheus selects the exporter's ServiceMonitor",
            fix,
            seen,
            severity=WARNING,
        )
