"""Wait until the operator serves each node, or until it is clear why it will not."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Callable, Collection, Iterable, Mapping

from .._cluster.api import Api, each
from .._cluster.nodes import has_gpu
from .._cluster.objects import Obj
from .._cluster.resources import PODS
from .._cluster.watch import Watch
from .._cluster.workloads import gpu_pods_on
from .._diagnosis import chain, observe
from .._diagnosis.snapshot import Snapshot, Standing
from .._findings import Finding
from .._progress import Progress
from .._upgrade.marks import is_skipped
from . import holds
from .operands import DRIVER

# How long the operator gets to act on a changed ClusterPolicy before its DaemonSets are taken as they are.
# A new chart brings a new operator, which has to start and win its election first.
_SETTLE_SECONDS, _NEW_OPERATOR_SECONDS = 15, 90
_NFD_SECONDS = 30


@dataclass
class Waited:
    """`retried` has the pods that were stuck from before this run, and were deleted for another try."""

    snapshot: Snapshot
    findings: list[Finding] = field(default_factory=list)
    retried: list[Obj] = field(default_factory=list)


class Wait:
    """`nodes` is None for every GPU node. `stale` has the generation of each DaemonSet that is due to change."""

    def __init__(
        self,
        api: Api,
        nodes: Collection[str] | None,
        stale: Mapping[str, int],
        progress: Callable[[str], None],
        standing: Callable[[Snapshot, str], Standing] = chain.standing,
    ) -> None:
        self._api, self._nodes, self._stale, self._standing = api, nodes, stale, standing
        self._progress = Progress(progress)
        self._logs = observe.log_reader(api)
        self._started = time.monotonic()
        self._since: dict[tuple[str, str], float] = {}
        self._ended: dict[str, Finding] = {}
        self._retried: list[Obj] = []

    def run(self, namespace: str, seconds: float, old_pods: Collection[str], *, new_operator: bool) -> Waited:
        settle = _NEW_OPERATOR_SECONDS if new_operator else _SETTLE_SECONDS
        with Watch(self._api, observe.queries(namespace)) as watch:
            for objects in watch.changes(seconds):
                settling = time.monotonic() - self._started < settle
                snapshot = Snapshot(objects, self._logs, self._stale if settling else {})
                waiting = self._judge(snapshot, old_pods)
                if not waiting:
                    break
                self._progress.show({name: standing.waiting for name, standing in waiting.items()})
            for objects in watch.changes(
                0 if waiting else _NFD_SECONDS
            ):  # So that holds on nodes with no GPU can go now.
                snapshot = Snapshot(objects, self._logs)
                if not any(
                    holds.is_ours(node) and has_gpu(node) is None and chain.nfd_at_work(snapshot, name)
                    for name, node in snapshot.nodes.items()
                ):
                    break
        stalled = {
            name: item if item.cause else chain.lingering(snapshot, snapshot.nodes[name]) or item
            for name, item in waiting.items()
        }
        timed_out = [item.timed_out(seconds, "gpu_operator_wait_timeout").on(name) for name, item in stalled.items()]
        return Waited(snapshot, [*self._ended.values(), *timed_out], self._retried)

    def _judge(self, snapshot: Snapshot, old_pods: Collection[str]) -> dict[str, Standing]:
        """Return the nodes that are still on their way. A node that was ready once is looked at again."""
        names = chain.candidates(snapshot) if self._nodes is None else self._nodes
        standings = {name: self._standing(snapshot, name) for name in names if name not in self._ended}
        causes = {(name, item.cause.code) for name, item in standings.items() if item.cause}
        self._since = {key: self._since.get(key, time.monotonic()) for key in causes}
        retry: dict[str, Obj] = {}
        for name, standing in standings.items():
            if standing.cause is None:
                continue
            ours = (pod for pod in standing.pods if pod["spec"].get("nodeName") in standings)
            stuck = {pod["metadata"]["uid"]: pod for pod in ours if pod["metadata"]["uid"] in old_pods}
            if stuck and not self._in_use(snapshot, stuck.values()):
                retry.update(stuck)
            elif time.monotonic() - self._since[name, standing.cause.code] >= standing.patience:
                self._ended[name] = standing.cause.on(name)
        self._retry(
            [pod for uid, pod in retry.items() if all(uid != done["metadata"]["uid"] for done in self._retried)]
        )
        return {name: item for name, item in standings.items() if item.waiting and name not in self._ended}

    def _in_use(self, snapshot: Snapshot, stuck: Iterable[Obj]) -> bool:
        """A new driver pod would first evict the node's GPU pods, and would give a held node the new driver."""
        drivers = {pod["spec"]["nodeName"] for pod in stuck if DRIVER.label in pod["spec"].get("nodeSelector", ())}
        held = (is_skipped(node) for name, node in snapshot.nodes.items() if name in drivers)
        return any(held) or bool(gpu_pods_on(self._api, drivers))

    def _retry(self, pods: list[Obj]) -> None:
        """Their cause may be gone by now, and the kubelet's next try can be five minutes away."""
        each(lambda pod: self._api.delete(PODS, pod), pods)
        self._retried += pods
