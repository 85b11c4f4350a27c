"""The rights that a plan needs."""

from __future__ import annotations

from typing import Iterator, Sequence

from .._cluster import rights
from .._cluster.objects import Obj, annotations_of, namespace_of
from .._conflicts.owners import Owner
from .._release.change import INSTALL, NOTHING, Change
from .._release.site import Site


def needed_rights(
    site: Site, change: Change, going: Sequence[Owner], verify_namespace: str | None
) -> Iterator[rights.Right]:
    yield from rights.rights("watch", "nodes clusterpolicies.nvidia.com")
    yield from rights.rights("patch", "nodes")
    yield from rights.rights("list", "pods runtimeclasses.node.k8s.io")
    yield from rights.rights("list", "nvidiadrivers.nvidia.com")
    yield from rights.rights("list watch", "pods events daemonsets.apps", site.namespace)
    yield from rights.rights("create delete watch", "pods", verify_namespace or site.namespace)
    yield from rights.rights("get", "pods/log", verify_namespace or site.namespace)
    if change.action != NOTHING or change.objects:
        yield from rights.rights(
            "create patch", "secrets configmaps serviceaccounts deployments.apps daemonsets.apps", site.namespace
        )
        yield from rights.rights("create delete get list patch watch", "leases.coordination.k8s.io", site.namespace)
    if change.action != NOTHING:
        yield from rights.rights("create get list patch watch", "customresourcedefinitions.apiextensions.k8s.io")
        yield from rights.rights("create patch", "clusterpolicies.nvidia.com")
        yield from rights.rights("get list update", "secrets", site.namespace)  # Helm's own record.
        for item in change.rendering.objects:
            yield from _for_helm(item, site.namespace)
        yield from rights.rights("create escalate bind", "clusterroles.rbac.authorization.k8s.io")
        yield from rights.rights("create", "clusterrolebindings.rbac.authorization.k8s.io")
    if change.action == INSTALL:
        yield from rights.rights("patch" if site.namespace_object else "create patch", "namespaces")
    for owner in going:
        for workload in owner.workloads:
            kind, namespace = workload.resource, namespace_of(workload.item)
            yield from rights.rights("create patch", "secrets", namespace)
            yield from rights.rights("delete watch", f"{kind.plural}.{kind.group}".rstrip("."), namespace)
        if owner.helm_chart:
            yield from rights.rights("delete", "helmcharts.helm.cattle.io", namespace_of(owner.helm_chart))


def _for_helm(item: Obj, namespace: str) -> list[rights.Right]:
    """The chart's own kinds are not served before the install, so the plural is worked out and not looked up."""
    kind, hook = item["kind"].lower(), annotations_of(item).get("helm.sh/hook")
    if hook and not ("install" in hook or "upgrade" in hook):
        return []
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}es" if kind.endswith("s") else f"{kind}s"
    resource = f"{plural}.{item['apiVersion'].rpartition('/')[0]}".rstrip(".")
    everywhere = kind.startswith("cluster") or kind.endswith(("class", "nvidiadriver", "nodefeaturerule"))
    verbs = "create delete get list watch" if hook else "create get patch"
    return rights.rights(verbs, resource, "" if everywhere else namespace_of(item) or namespace)
