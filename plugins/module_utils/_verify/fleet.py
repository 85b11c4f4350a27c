"""Take nodes from what they advertise to a verdict, in as many rounds as their changing takes."""

from __future__ import annotations

import secrets
import time
from collections import Counter
from dataclasses import replace
from typing import Any, Callable, Collection, Mapping

from .._cluster import hardware, nodes, workloads
from .._cluster.api import Api, ApiError, each
from .._cluster.hardware import Hardware
from .._cluster.objects import Obj, annotations_of, is_ready, name_of, namespace_of, search
from .._cluster.requests import gpus_held
from .._cluster.resources import NODES, PODS, Query
from .._cluster.watch import Watch
from .._diagnosis import chain, observe
from .._diagnosis.snapshot import Snapshot
from .._findings import Finding
from .._host.model import HostFacts
from . import judge, pod
from .judge import Verdict
from .share import Share, share
from .trial import Judge, Trial

_ROUNDS = 4
# After a device plugin restarts, the kubelet takes up to ten seconds to report its GPUs again.
_STATUS_SECONDS = 11


class Fleet:
    """`in_use` are the nodes on which other pods were seen to hold GPUs."""

    def __init__(
        self,
        api: Api,
        template: pod.Template,
        listed: list[Obj],
        facts: Mapping[str, HostFacts | None],
        progress: Callable[[str], None],
    ) -> None:
        self._api, self._template, self._facts, self._progress = api, template, facts, progress
        self.nodes = {name_of(node): node for node in listed}
        self.in_use: set[str] = set()
        self._deadline = time.monotonic() + template.seconds

    def hardware(self, name: str) -> Hardware:
        return hardware.of(self.nodes[name], self._facts.get(name))

    def verify(self, names: Collection[str]) -> dict[str, Verdict]:
        self._clear_leftovers(set(names))
        verdicts: dict[str, Verdict] = {}
        for round_number in range(_ROUNDS):
            if round_number or any(map(self._catching_up, names)):
                self._refresh(names, [name for name in names if name in verdicts and _was_rejected(verdicts[name])])
            taken = self._taken(names)
            unfit = self._explained({name: finding for name in names for finding in [self._unfit(name)] if finding})
            verdicts.update({name: judge.failed(finding) for name, finding in unfit.items()})
            verdicts.update(self._round({name: self._share(name, taken[name]) for name in names if name not in unfit}))
            names = [name for name in names if verdicts[name].retry]
            if not names:
                break
        return verdicts

    def test(self, test: Mapping[str, Any], before: Mapping[str, Verdict]) -> dict[str, Verdict]:
        """The user's own test gets all GPUs of each node that passed and is idle; or one slice."""
        containers = {}
        for name, verdict in before.items():
            if verdict.status == judge.PASSED and name not in self.in_use:
                resource, amount = min((+Counter(nodes.gpu_resources(self.nodes[name]))).items())
                containers[name] = pod.node_test(test, {resource: 1 if verdict.sliced else amount})
        return self._try(
            containers,
            lambda name, done, logs: judge.tested(done, logs[pod.TEST], test["expect"], before[name]),
            test["timeout"],
            "the timeout in gpu_verify_test",
        )

    def _round(self, shares: Mapping[str, Share]) -> dict[str, Verdict]:
        def verdict(name: str, done: Obj, logs: Mapping[str, str]) -> Verdict:
            return judge.finished(done, logs, shares[name], self.hardware(name), nodes.allocatable(self.nodes[name]))

        full = {name: Verdict(judge.BUSY, proved=0, sliced=not item.whole) for name, item in shares.items()}
        containers = {name: pod.vectoradds(self._template, item.resources) for name, item in shares.items()}
        return {**full, **self._try(containers, verdict, self._seconds_left(), "gpu_verify_timeout")}

    def _try(
        self, containers: Mapping[str, list[Obj]], verdict: Judge, seconds: int, setting: str
    ) -> dict[str, Verdict]:
        template, run_id = replace(self._template, seconds=seconds + 10), secrets.token_hex(3)
        pods = {
            name: pod.manifest(template, self.nodes[name], some, run_id) for name, some in containers.items() if some
        }
        return Trial(self._api, template.namespace, pods, verdict, self._progress).run(seconds, setting) if pods else {}

    def _seconds_left(self) -> int:
        return max(1, round(self._deadline - time.monotonic()))

    def _share(self, name: str, taken: Counter[str]) -> Share:
        return share(self.nodes[name], taken, self.hardware(name), every_slice=self._template.every_slice)

    def _unfit(self, name: str) -> Finding | None:
        node = self.nodes.get(name)
        if node is None:
            return nodes.not_found(name)
        return nodes.not_ready(node) or judge.shortfall(node, self._share(name, Counter()), self.hardware(name))

    def _catching_up(self, name: str) -> bool:
        """A plugin that went away leaves its capacity. After a change of sharing, labels and amounts differ."""
        node = self.nodes.get(name)
        if not (node and nodes.capacity(node) and is_ready(node)):
            return False
        return not nodes.allocatable(node) or bool(self._unfit(name) and not self._share(name, Counter()).whole)

    def _refresh(self, names: Collection[str], outdated: Collection[str]) -> None:
        """The kubelets of the `outdated` nodes did not have what their Nodes offer."""
        before = {name: nodes.gpu_resources(self.nodes[name]) for name in outdated}
        with Watch(self._api, [Query(NODES)]) as watch:
            for objects in watch.changes(_STATUS_SECONDS):
                self.nodes = {name_of(node): node for node in objects["Node"]}
                same = (
                    name in self.nodes and nodes.gpu_resources(self.nodes[name]) == old for name, old in before.items()
                )
                if not any(same) and not any(map(self._catching_up, names)):
                    return

    def _explained(self, unfit: dict[str, Finding]) -> dict[str, Finding]:
        """No allocatable GPU is a symptom. If there is an operator, and we may look at it, name the cause."""
        empty = [name for name, finding in unfit.items() if finding.code == "gpus-not-allocatable"]
        home = search("status.namespace", self._template.policy)
        if not (empty and home):
            return unfit
        queries = observe.queries(home)
        try:
            objects = {query.resource.kind: found for query, found in zip(queries, each(self._api.list, queries))}
        except ApiError:
            return unfit
        snapshot = Snapshot(objects, observe.log_reader(self._api))
        for name in empty:
            standing = chain.standing(snapshot, name)
            unfit[name] = standing.cause or replace(
                unfit[name], evidence=[*unfit[name].evidence, f"it is waiting for {standing.waiting}"]
            )
        return unfit

    def _taken(self, names: Collection[str]) -> dict[str, Counter[str]]:
        """Only free GPUs are asked for, so our pods never queue behind users' work. Another run's are waited for."""
        taken: dict[str, Counter[str]] = {name: Counter() for name in names}
        rivals: dict[str, set[str]] = {}
        for other in workloads.pods_on(self._api, names):
            if pod.NODE_NOTE in annotations_of(other):
                rivals.setdefault(namespace_of(other), set()).add(other["metadata"]["uid"])
            else:
                taken[other["spec"]["nodeName"]] += gpus_held(other)
        for namespace, uids in rivals.items():
            with Watch(self._api, [Query(PODS, namespace, pod.SELECTOR, workloads.UNFINISHED)]) as watch:
                for objects in watch.changes(self._seconds_left() / 2):
                    if uids.isdisjoint(item["metadata"]["uid"] for item in objects["Pod"]):
                        break
        self.in_use.update(name for name, held in taken.items() if held)
        return taken

    def _clear_leftovers(self, names: Collection[str]) -> None:
        """If they belong to a run that is alive, it tries again after us."""
        found = self._api.list(Query(PODS, self._template.namespace, pod.SELECTOR))
        left = [item for item in found if annotations_of(item).get(pod.NODE_NOTE) in names]
        each(lambda item: self._api.delete(PODS, item, gracePeriodSeconds=0), left)


def _was_rejected(verdict: Verdict) -> bool:
    return verdict.findings[0].code == "verify-pod-rejected"
