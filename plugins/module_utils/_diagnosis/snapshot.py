"""The cluster at one moment, indexed for the rules, and what the rules say about a node."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Callable, Mapping, Sequence

from .._cluster.objects import Obj, is_ready, name_of, owner_of
from .._findings import Finding

LogReader = Callable[[Obj, Obj], str]  # From a pod and a container's status.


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
    """`stale` has the generation of each DaemonSet that the operator has yet to change."""

    def __init__(
        self, objects: Mapping[str, list[Obj]], log: LogReader, stale: Mapping[str, int] | None = None
    ) -> None:
        self._objects, self.log, self.stale = objects, log, stale or {}

    def all(self, kind: str) -> list[Obj]:
        return [item for item in self._objects.get(kind, ()) if not item["metadata"].get("deletionTimestamp")]

    @cached_property
    def nodes(self) -> dict[str, Obj]:
        return {name_of(node): node for node in self._objects.get("Node", ())}

    @cached_property
    def policy(self) -> Obj:
        return next(iter(self.all("ClusterPolicy")), {})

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
            and (
                pod["spec"]["containers"][0].get("command") in programs
                or pod["metadata"].get("labels", {}).get("app") == "gpu-operator"
            )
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
