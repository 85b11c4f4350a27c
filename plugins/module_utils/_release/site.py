"""One look at the cluster, for everything that concerns the operator."""

from __future__ import annotations

from dataclasses import dataclass

from .._cluster.api import Api, each
from .._cluster.objects import Obj, name_of
from .._cluster.resources import DAEMON_SETS, NAMESPACES, NODES, POLICIES, Query
from .._findings import Finding, StopError
from .stored import Record, Release, read_record, read_release, release_of

RELEASE_NAME = "gpu-operator"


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


def observe(api: Api, namespace: str) -> Site:
    nodes, daemonsets, policies = each(api.list, map(Query, (NODES, DAEMON_SETS, POLICIES)))
    policy = policies[0] if policies else None
    name, namespace = (policy and release_of(policy)) or (RELEASE_NAME, namespace)
    release = read_release(api, name, namespace)
    if policy and not release:
        summary = "the GPU Operator is installed, but not as a Helm release"
        fix = "change it with the tool that installed it (OLM, Argo CD); the role gpu_verify works with any install"
        raise StopError(Finding("operator-not-helm", summary, fix, [f"ClusterPolicy {name_of(policy)}"]))
    record = read_record(api, namespace) if release else Record()
    by_name = {name_of(node): node for node in nodes}
    return Site(by_name, daemonsets, policy, name, namespace, api.get(NAMESPACES, namespace), release, record)
