"""One look at the cluster, for everything that concerns the operator."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._cluster.api import Api, each
from .._cluster.objects import Obj, name_of, require_namespace_name
from .._cluster.resources import CLUSTER_VERSIONS, DAEMON_SETS, DEPLOYMENTS, NAMESPACES, NODES, POLICIES, Query
from .._diagnosis.layers.openshift import OLM_INSTALLS
from .._diagnosis.layers.operator import too_old
from .._findings import Finding, StopError
from .._values.chart import Chart
from .._values.tree import get
from .stored import Record, Release, read_record, read_release, release_of

RELEASE_NAME = "gpu-operator"
OPERATORS = Query(DEPLOYMENTS, labels="app.kubernetes.io/component=gpu-operator")


@dataclass(frozen=True)
class Site:
    """`name` and `namespace` are where the release is, or where it will go."""

    nodes: dict[str, Obj]
    daemonsets: list[Obj]
    policy: Obj | None
    name: str
    namespace: str
    namespace_object: Obj | None
    release: Release | None
    record: Record
    openshift: bool = False


def observe(api: Api, namespace: str) -> Site:
    require_namespace_name(namespace)
    queries = [*map(Query, (NODES, DAEMON_SETS, POLICIES, CLUSTER_VERSIONS)), OPERATORS]
    nodes, daemonsets, policies, openshift, operators = each(api.list, queries)
    name, namespace = next(filter(None, map(release_of, [*policies, *operators])), (RELEASE_NAME, namespace))
    policy = next((item for item in policies if release_of(item)), policies[0] if policies else None)
    release = read_release(api, name, namespace)
    record = read_record(api, namespace).about(release)
    by_name = {name_of(node): node for node in nodes}
    return Site(
        by_name, daemonsets, policy, name, namespace, api.get(NAMESPACES, namespace), release, record, bool(openshift)
    )


def require_helm_release(site: Site) -> None:
    if site.openshift and not site.policy:
        raise StopError(OLM_INSTALLS)
    if site.policy and (site.openshift or not site.release):
        summary = "the GPU Operator is installed, but not as a Helm release"
        fix = (
            "change it with the tool that installed it (OLM, Argo CD); the playbooks verify and export_values "
            "work with any install"
        )
        raise StopError(Finding("operator-not-helm", summary, fix, [f"ClusterPolicy {name_of(site.policy)}"]))
    if site.release and is_before_1_9(site.release.chart):
        raise StopError(too_old(site.name, site.namespace))


def is_before_1_9(chart: Chart) -> bool:
    """By a component's version, since all charts from git have the same one of their own."""
    return bool(re.match(r"1\.|2\.[0-2]\.", str(get(chart.defaults, "dcgmExporter.version", ""))))
