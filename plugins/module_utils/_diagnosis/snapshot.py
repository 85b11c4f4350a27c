"""The cluster at one moment, indexed for the rules, and what the rules say about a node."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Callable, Collection, Mapping, Sequence

from .._cluster.nodes import has_gpu, os_tag
from .._cluster.objects import (
    Obj,
    condition,
    is_ready,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    pod_spec,
    programs_of,
    search,
)
from .._findings import Finding
from .._host.model import HostFacts
from .._programs import OTHER, PLUGIN, of_pod
from .._release.operands import CHAIN

ONE_SHOT_VALIDATORS = ("nvidia-cuda-validator", "nvidia-device-plugin-validator")
LOG_BYTES = 512 * 1024
LogReader = Callable[[Obj, Obj], str]  # From a pod and a container's status, which may ask for the `previous` run.


@dataclass(frozen=True)
class Standing:
    """Where a node stands. With nothing `waiting`, it is ready.

    A `cause` ends the wait once it has lasted for `patience` seconds. `pods` are the ones that it has stopped.
    """

    waiting: str = ""
    evidence: Sequence[str] = ()
    cause: Finding | None = None
    patience: float = 0
    pods: Sequence[Obj] = ()

    def timed_out(self, seconds: float, setting: str) -> Finding:
        summary = f"after {seconds:g} s, still waiting for {self.waiting}"
        return self.cause or Finding("wait-timed-out", summary, f"run again, or raise {setting}", self.evidence)


class Snapshot:
    """`stale` has the generation of each DaemonSet that the operator has yet to change. `hosts` are facts, by Node.

    `absent` are kinds that the cluster does not have, and `unread` is what we were not allowed to read.
    In a `partial` snapshot, a kind with no objects may simply not have been saved.
    """

    def __init__(
        self,
        objects: Mapping[str, list[Obj]],
        log: LogReader,
        stale: Mapping[str, int] | None = None,
        *,
        hosts: Mapping[str, HostFacts] | None = None,
        absent: Collection[str] = (),
        unread: list[str] | None = None,
        now: float | None = None,
        partial: bool = False,
    ) -> None:
        self.objects, self.log, self.stale, self.hosts = objects, log, stale or {}, hosts or {}
        self.absent, self.unread, self.partial = absent, [] if unread is None else unread, partial
        self._now = now

    def all(self, kind: str) -> list[Obj]:
        return [item for item in self.objects.get(kind, ()) if not item["metadata"].get("deletionTimestamp")]

    def knows(self, kind: str) -> bool:
        return kind in self.objects

    def absent_may_include(self, kind: str) -> bool:
        return self.partial and not self.knows(kind)

    @cached_property
    def now(self) -> float:
        """Without a time of its own, the last one that its objects tell of."""
        if self._now:
            return self._now
        times = [item.get("lastTimestamp") for item in self.objects.get("Event", ())]
        for item in (*self.objects.get("Node", ()), *self.objects.get("Pod", ())):
            ready = condition(item, "Ready")
            times += [
                item["metadata"].get("creationTimestamp"),
                ready.get("lastHeartbeatTime"),
                ready.get("lastTransitionTime"),
            ]
        return seconds_of(max(filter(None, times), default="1970-01-01T00:00:00Z"))

    def since(self, timestamp: str | None) -> float:
        return self.now - seconds_of(timestamp) if timestamp else 0

    def age(self, item: Obj) -> float:
        """For how long it has been ready, or not ready. An old pod starts anew after a reboot."""
        return self.since(
            condition(item, "Ready").get("lastTransitionTime") or item["metadata"].get("creationTimestamp")
        )

    @cached_property
    def systems(self) -> set[str | None]:
        return {os_tag(node) for node in self.nodes.values() if has_gpu(node)}

    @cached_property
    def nodes(self) -> dict[str, Obj]:
        return {name_of(node): node for node in self.objects.get("Node", ())}

    @cached_property
    def policy(self) -> Obj:
        return min(self.all("ClusterPolicy"), key=lambda item: not search("status.state", item), default={})

    @cached_property
    def is_before_1_9(self) -> bool:
        """Until then, the operands had a namespace of their own, and the operator was told the runtime."""
        apart = any(namespace_of(item) == "gpu-operator-resources" for item in (*self.daemonsets, *self.all("Pod")))
        return bool(self.policy and apart and not search("status.conditions || spec.driver.certConfig", self.policy))

    @cached_property
    def nfd_workers(self) -> list[Obj]:
        return list(filter(is_nfd, self.daemonsets))

    @cached_property
    def operands(self) -> list[Obj]:
        """The pods that GPUs depend on, each after those that it needs."""
        workers = {item["metadata"]["uid"] for item in self.nfd_workers}
        services = {pod["metadata"]["uid"] for pod in self.services}

        def rank(pod: Obj) -> int | None:
            if pod["metadata"]["uid"] in services or owner_of(pod).get("uid") in workers:
                return -1
            if labels_of(pod).get("app") in ONE_SHOT_VALIDATORS:
                return 1
            selector = pod["spec"].get("nodeSelector") or ()
            other = len(CHAIN) if of_pod(pod["spec"]) != OTHER else None
            return next((index for index, operand in enumerate(CHAIN) if operand.label in selector), other)

        ranked = [(rank(pod), index, pod) for index, pod in enumerate(self.all("Pod"))]
        return [pod for _, _, pod in sorted(item for item in ranked if item[0] is not None)]

    def operands_on(self, node: str | None) -> list[Obj]:
        return self._operands_by_node.get(node, [])

    def plugins_on(self, node: str | None) -> list[Obj]:
        """MPS has a daemon from the same image."""
        return [
            pod
            for pod in self.operands_on(node)
            if of_pod(pod["spec"]) == PLUGIN and not re.search("mps|feature-discovery|validator", name_of(pod))
        ]

    @cached_property
    def _operands_by_node(self) -> dict[str | None, list[Obj]]:
        found: dict[str | None, list[Obj]] = {}
        for pod in self.operands:
            found.setdefault(pod["spec"].get("nodeName"), []).append(pod)
        return found

    @cached_property
    def daemonsets(self) -> list[Obj]:
        return self.all("DaemonSet")

    def pods_on(self, node: str) -> list[Obj]:
        return self._pods_by_node.get(node, [])

    def unready_pods_of(self, owner: Obj) -> list[Obj]:
        return self._unready_by_owner.get(owner["metadata"]["uid"], [])

    def events_of(self, item: Obj) -> list[Obj]:
        return self._events_by_uid.get(item["metadata"]["uid"], [])

    @cached_property
    def services(self) -> list[Obj]:
        """The pods that serve the whole cluster: the operator's own, and NFD's master."""
        programs = (["gpu-operator"], ["nfd-master"])
        return [
            pod
            for pod in self.all("Pod")
            if pod["status"].get("phase") != "Failed"
            and (pod["spec"]["containers"][0].get("command") in programs or labels_of(pod).get("app") == "gpu-operator")
        ]

    @cached_property
    def _pods_by_node(self) -> dict[str, list[Obj]]:
        found: dict[str, list[Obj]] = {}
        for pod in self.all("Pod"):
            found.setdefault(pod["spec"].get("nodeName", ""), []).append(pod)
        return found

    @cached_property
    def _unready_by_owner(self) -> dict[str, list[Obj]]:
        found: dict[str, list[Obj]] = {}
        for pod in self.all("Pod"):
            if not is_ready(pod):
                found.setdefault(owner_of(pod).get("uid", ""), []).append(pod)
        return found

    @cached_property
    def _events_by_uid(self) -> dict[str, list[Obj]]:
        found: dict[str, list[Obj]] = {}
        for event in sorted(self.all("Event"), key=lambda event: event.get("lastTimestamp") or "", reverse=True):
            found.setdefault(event["involvedObject"].get("uid", ""), []).append(event)
        return found


def is_nfd(daemonset: Obj) -> bool:
    commands = search("containers[].command[]", pod_spec(daemonset))
    return "nfd-worker" in commands or (not commands and "node-feature-discovery" in programs_of(daemonset))


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()
