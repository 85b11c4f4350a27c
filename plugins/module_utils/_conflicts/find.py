"""Find hand-installed DCGM exporters in the cluster, and decide what may be done about each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Collection

from .._cluster.api import Api
from .._cluster.objects import Obj, annotations_of, full_name, is_ready, labels_of, namespace_of, owner_of, programs_of
from .._cluster.resources import PODS, Query
from .._findings import WARNING, Finding, listed
from .._release.stored import Release, read_release, release_of

_COMPANIONS = {"dcgm-exporter", "dcgm", "kube-rbac-proxy"}
_EXPORTER_KINDS = {
    *("ConfigMap", "Secret", "Service", "ServiceAccount", "ServiceMonitor", "PodMonitor", "NetworkPolicy"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
}
# A label or annotation that shows that a controller would put the exporter back.
_MANAGERS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "objectset.rio.cattle.io/id": "Fleet, or a manifest of RKE2 or k3s",
    "addonmanager.kubernetes.io/mode": "the cluster's add-on manager",
}


@dataclass(frozen=True)
class Exporter:
    """`nodes` are the ones that it serves now."""

    daemonset: Obj
    release: Release | None
    nodes: frozenset[str]

    @property
    def title(self) -> str:
        return (
            f"Helm release {self.release.namespace}/{self.release.name}"
            if self.release
            else f"DaemonSet {full_name(self.daemonset)}"
        )


def is_manual_exporter(daemonset: Obj) -> bool:
    """Known by what it runs. The operator's own copy has the same image, and an owner from NVIDIA's API group."""
    operators = owner_of(daemonset).get("apiVersion", "").startswith("nvidia.com/") or (
        labels_of(daemonset).get("app.kubernetes.io/managed-by") == "gpu-operator"
    )
    return (
        "dcgm-exporter" in programs_of(daemonset)
        and not operators
        and not daemonset["metadata"].get("deletionTimestamp")
    )


def observe(api: Api, daemonsets: list[Obj]) -> list[Exporter]:
    found = []
    for daemonset in filter(is_manual_exporter, daemonsets):
        selector = ",".join(
            f"{key}={value}" for key, value in daemonset["spec"]["selector"].get("matchLabels", {}).items()
        )
        pods = api.list(Query(PODS, namespace_of(daemonset), selector))
        nodes = {
            pod["spec"]["nodeName"]
            for pod in pods
            if is_ready(pod) and owner_of(pod).get("uid") == daemonset["metadata"]["uid"]
        }
        owner = release_of(daemonset)
        found.append(Exporter(daemonset, read_release(api, *owner) if owner else None, frozenset(nodes)))
    return found


def objection(
    exporter: Exporter, replaced: Collection[str], scope: Collection[str], *, allow_disruption: bool
) -> Finding | None:
    """Why the exporter has to stay, if it does. `replaced` are the nodes where the operator's will run."""
    title = exporter.title
    if exporter.nodes and exporter.nodes.isdisjoint(scope):
        return Finding(
            "exporter-kept",
            f"the exporter in {title} stays: it serves no node of this run",
            "nothing to do",
            severity=WARNING,
        )
    marks = {**labels_of(exporter.daemonset), **annotations_of(exporter.daemonset)}
    manager = next((name for key, name in _MANAGERS.items() if key in marks), owner_of(exporter.daemonset).get("kind"))
    keep = "or keep it, and set dcgmExporter.enabled: false"
    if manager:
        summary = f"the exporter in {title} is managed by {manager}, which would put it back"
        return Finding("exporter-managed", summary, f"remove it there; {keep}")
    others = [f"container image {name}" for name in programs_of(exporter.daemonset) if name not in _COMPANIONS]
    others += [
        f"{item['kind']} {item['metadata']['name']}"
        for item in (exporter.release.objects if exporter.release else ())
        if item["kind"] not in _EXPORTER_KINDS
        and (item["kind"], item["metadata"]["name"]) != ("DaemonSet", exporter.daemonset["metadata"]["name"])
    ]
    if others:
        return Finding(
            "exporter-not-alone", f"{title} holds more than an exporter", f"turn the exporter off there; {keep}", others
        )
    outside, failed = exporter.nodes.difference(scope), exporter.nodes.intersection(scope).difference(replaced)
    if outside and not allow_disruption:
        summary = f"removing the exporter in {title} reaches nodes outside this run: {listed(outside)}"
        fix = (
            "run on all GPU nodes; or set gpu_allow_disruption: true, which ends their GPU metrics until they "
            "are brought up"
        )
        return Finding("change-beyond-limit", summary, fix, [f"- {title}"])
    if failed:
        summary = f"the exporter in {title} stays, since the operator's will not run on {listed(failed)}"
        return Finding("exporter-kept", summary, "repair those nodes and run again", severity=WARNING)
    return None
