"""Find the workloads that compete with the operator, by what they run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Collection, Iterator

from .._cluster.api import Api
from .._cluster.objects import (
    Obj,
    annotations_of,
    full_name,
    is_ready,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    pod_spec,
    selector_for,
)
from .._cluster.resources import DAEMON_SETS, DEPLOYMENTS, PODS, REPLICA_SETS, STATEFUL_SETS, Query, Resource
from .._cluster.workloads import pods_on
from .._programs import OTHER, PORT, in_pod, of_pod, short_name

_CONTROLLERS = {resource.kind: resource for resource in (DAEMON_SETS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS)}
_SIDECARS = ("dcgm", "kube-rbac-proxy", "proxyv2", "proxy", "linkerd-proxy")


@dataclass(frozen=True)
class Workload:
    """`nodes` are the ones that it serves now. `strangers` are its containers that have another purpose."""

    resource: Resource
    item: Obj
    nodes: frozenset[str] = frozenset()

    @property
    def title(self) -> str:
        return f"{self.resource.kind} {full_name(self.item)}"

    @property
    def template(self) -> Obj:
        template: Obj = self.item if self.resource is PODS else self.item["spec"]["template"]
        return template

    @property
    def program(self) -> str:
        return of_pod(self.template["spec"])

    @property
    def holds_port(self) -> bool:
        return _holds_port(self.template["spec"])

    @property
    def is_static(self) -> bool:
        return "kubernetes.io/config.mirror" in annotations_of(self.item)

    @property
    def strangers(self) -> list[str]:
        spec = self.template["spec"]
        programs = [(container["image"], program) for container, program in zip(spec["containers"], in_pod(spec))]
        own = {image for image, program in programs if program != OTHER}
        names = {image: short_name(image) for image, _ in programs if image not in own}
        return [image for image, name in names.items() if name not in _SIDECARS]

    @property
    def pods(self) -> Query:
        if self.resource is PODS:
            return Query(PODS, namespace_of(self.item), fields=f"metadata.name={name_of(self.item)}")
        return Query(PODS, namespace_of(self.item), selector_for(labels_of(self.template)))

    def owns(self, pod: Obj) -> bool:
        owner = owner_of(pod)
        if self.resource is DEPLOYMENTS:
            return bool(owner.get("name", "").rpartition("-")[0] == name_of(self.item))
        return self.item["metadata"]["uid"] in (owner.get("uid"), pod["metadata"]["uid"])


def observe(api: Api, daemonsets: list[Obj], scope: Collection[str]) -> list[Workload]:
    """DaemonSets anywhere, since they spread to new nodes; and whatever else has a pod on these nodes."""
    found = [Workload(DAEMON_SETS, item) for item in daemonsets if _competes(pod_spec(item))]
    pods = (pod for pod in pods_on(api, scope) if owner_of(pod).get("kind") != "DaemonSet" and _competes(pod["spec"]))
    by_owner = {
        owner_of(pod).get("uid") if owner_of(pod).get("kind") in _CONTROLLERS else pod["metadata"]["uid"]: pod
        for pod in pods
    }
    found += [top for pod in by_owner.values() for top in _top(api, PODS, pod)]
    unique = {
        workload.title: workload
        for workload in found
        if not is_the_operators(workload.item) and not workload.item["metadata"].get("deletionTimestamp")
    }
    return [
        Workload(
            workload.resource,
            workload.item,
            frozenset(
                pod["spec"]["nodeName"] for pod in api.list(workload.pods) if is_ready(pod) and workload.owns(pod)
            ),
        )
        for workload in unique.values()
    ]


def is_the_operators(item: Obj) -> bool:
    """Its own copies have the same images, and an owner from NVIDIA's API group."""
    return (
        bool(owner_of(item).get("apiVersion", "").startswith("nvidia.com/"))
        or labels_of(item).get("app.kubernetes.io/managed-by") == "gpu-operator"
    )


def _top(api: Api, resource: Resource, item: Obj) -> Iterator[Workload]:
    """Nothing, if the owner has just been deleted."""
    owner = owner_of(item)
    kind = _CONTROLLERS.get(owner["kind"]) if owner.get("apiVersion") == "apps/v1" else None
    above = kind and api.get(kind, owner["name"], namespace_of(item))
    if kind is None:
        yield Workload(resource, item)
    elif above:
        yield from _top(api, kind, above)


def _competes(spec: Obj) -> bool:
    return of_pod(spec) != OTHER or _holds_port(spec)


def _holds_port(spec: Obj) -> bool:
    ports = [port for container in spec["containers"] for port in container.get("ports") or ()]
    if any(
        port.get("hostPort") == PORT or (spec.get("hostNetwork") and port["containerPort"] == PORT) for port in ports
    ):
        return True
    return bool(
        spec.get("hostNetwork") and not ports and of_pod(spec) != OTHER and f":{PORT}" in str(spec["containers"])
    )
