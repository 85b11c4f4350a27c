"""Find the workloads that compete with the operator, by what they run."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Collection, Iterator, Sequence

from .._cluster.api import Api, each
from .._cluster.objects import (
    Obj,
    annotations_of,
    full_name,
    is_finished,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    pod_spec,
    selector_for,
)
from .._cluster.requests import gpus_held
from .._cluster.resources import DAEMON_SETS, DEPLOYMENTS, PODS, REPLICA_SETS, STATEFUL_SETS, Query, Resource
from .._cluster.workloads import pods_on
from .._model import supply
from .._programs import DCGM, OTHER, PORT, Recognition, in_pod, of_pod

_CONTROLLERS = {resource.kind: resource for resource in (DAEMON_SETS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS)}
_ADDRESS = re.compile(r":(\d{2,5})$")


@dataclass(frozen=True)
class Workload:
    """`pods` are its unfinished ones, and `nodes` those that it serves. A host may know that it is `seen_on_port`."""

    resource: Resource
    item: Obj
    pods: Sequence[Obj] = ()
    nodes: frozenset[str] = frozenset()
    seen_on_port: bool = False

    @property
    def title(self) -> str:
        return f"{self.resource.kind} {full_name(self.item)}"

    @property
    def template(self) -> Obj:
        template: Obj = self.item if self.resource is PODS else self.item["spec"]["template"]
        return template

    @property
    def program(self) -> str:
        return self._contents[0].program

    @property
    def doubts(self) -> list[str]:
        """Why it may be someone's work, and not that program."""
        doubts = list(self._contents[0].doubts)
        if gpus_held(self.template) or self.template["spec"].get("resourceClaims"):
            doubts.append("it holds a GPU")
        if owner_of(self.item).get("kind") == "Job":
            doubts.append(f"it is part of the Job {owner_of(self.item)['name']}")
        return doubts

    @property
    def other_work(self) -> Sequence[str]:
        """What its script and its init containers run besides."""
        return self._contents[0].others

    @property
    def strangers(self) -> list[str]:
        """Its containers that have another purpose."""
        return self._contents[1]

    @property
    def holds_port(self) -> bool:
        return self.seen_on_port or _holds_port(self.template["spec"])

    @property
    def is_static(self) -> bool:
        return "kubernetes.io/config.mirror" in annotations_of(self.item)

    @property
    def pod_query(self) -> Query:
        if self.resource is PODS:
            return Query(PODS, namespace_of(self.item), fields=f"metadata.name={name_of(self.item)}")
        # Not the template's labels, which pods from before a change do not have.
        labels = self.item["spec"]["selector"].get("matchLabels") or {}
        return Query(PODS, namespace_of(self.item), selector_for(labels))

    def owns(self, pod: Obj) -> bool:
        owner = owner_of(pod)
        if self.resource is DEPLOYMENTS:
            return bool(owner.get("name", "").rpartition("-")[0] == name_of(self.item))
        return self.item["metadata"]["uid"] in (owner.get("uid"), pod["metadata"]["uid"])

    @cached_property
    def _contents(self) -> tuple[Recognition, list[str]]:
        return in_pod(self.template["spec"])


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
    return each(lambda workload: with_pods(api, workload), unique.values())


def with_pods(api: Api, workload: Workload) -> Workload:
    pods = [workload.item] if workload.resource is PODS else api.list(workload.pod_query)
    return replace(workload, pods=[pod for pod in pods if workload.owns(pod) and not is_finished(pod)])


def served_by_a_plugin(api: Api, nodes: Collection[str]) -> list[Obj]:
    """The pods there whose GPUs came from a device plugin."""
    return [pod for pod in pods_on(api, nodes) if supply.gpu_use(pod) == supply.RESOURCE]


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
    if ports or not spec.get("hostNetwork") or of_pod(spec) == OTHER:
        return False
    settings = [
        text
        for container in spec["containers"]
        for text in (
            *" ".join([*container.get("command", ()), *container.get("args", ())]).split(),
            *(item.get("value", "") for item in container.get("env", ()) if item["name"] == "DCGM_EXPORTER_LISTEN"),
        )
    ]
    named = {int(found[1]) for found in map(_ADDRESS.search, settings) if found}
    return PORT in named or (not named and in_pod(spec)[0].certain == DCGM)  # Its default.
