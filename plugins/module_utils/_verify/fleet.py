"""Take nodes from what they advertise to a verdict, in as many rounds as their changing takes."""

from __future__ import annotations

import secrets
import time
from collections import Counter
from dataclasses import replace
from typing import Callable, Collection, Mapping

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
from .._state import failures
from . import judge, pod
from .judge import Verdict
from .output import PASS
from .settings import Settings
from .share import Share, share
from .trial import Judge, Trial

_ROUNDS = 4
# After a device plugin restarts, the kubelet takes up to ten seconds to report its GPUs again.
_STATUS_SECONDS = 11


class Fleet:
    """`template` is the cluster's part of each pod, and `settings` has each node's.

    `holders` has the other pods that were seen to hold GPUs. `facts` loses a host that proves not to be its Node.
    """

    def __init__(
        self,
        api: Api,
        template: pod.Template,
        listed: list[Obj],
        settings: Mapping[str, Settings],
        facts: Mapping[str, HostFacts | None],
        progress: Callable[[str], None],
    ) -> None:
        self._api, self._template, self._settings, self._progress = api, template, settings, progress
        self.nodes = {name_of(node): node for node in listed}
        self.facts = dict(facts)
        self.holders: dict[str, list[Obj]] = {}
        self._widened: set[str] = set()
        self._began = time.monotonic()

    def hardware(self, name: str) -> Hardware:
        return hardware.of(self.nodes[name], self.facts.get(name))

    def template(self, name: str) -> pod.Template:
        own = self._settings[name]
        return replace(self._template, image=own.image, command=own.command, pull_secrets=own.pull_secrets)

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
            self._widened.update(name for name in names if verdicts[name].widen)
            names = [name for name in names if verdicts[name].retry]
            if not names:
                break
        return verdicts

    def test(self, before: Mapping[str, Verdict]) -> dict[str, Verdict]:
        """The user's own test, on each node that has one, has passed and is idle."""
        tests = {
            name: test
            for name, verdict in before.items()
            for test in [self._settings[name].test]
            if test and verdict.status == judge.PASSED and name not in self.holders
        }
        containers = {
            name: pod.slice_tests(self.template(name), test, before[name].slices)
            if before[name].sliced
            else [pod.node_test(test, {nodes.GPU: len(before[name].slices)})]
            for name, test in tests.items()
        }
        found = self._try(
            containers,
            lambda name, done, logs: judge.tested(done, logs, tests[name].expect),
            {name: test.seconds for name, test in tests.items()},
            "the timeout in gpu_verify_test",
        )
        return {name: judge.followed_by(before[name], verdict) for name, verdict in found.items()}

    def _round(self, shares: Mapping[str, Share]) -> dict[str, Verdict]:
        """An image's entrypoint names no GPU and reads no counter. Where it passes, a second pod does that."""
        ended: dict[str, Obj] = {}

        def verdict(name: str, done: Obj, logs: Mapping[str, str]) -> Verdict:
            ended[name] = done
            return self._judged(name, done, logs, shares[name])

        def identified(name: str, _done: Obj, logs: Mapping[str, str]) -> Verdict:
            return self._judged(name, ended[name], {key: f"{log}\n{PASS}" for key, log in logs.items()}, shares[name])

        verdicts = {name: Verdict(judge.BUSY, proved=0, sliced=not item.whole) for name, item in shares.items()}
        containers = {name: pod.vectoradds(self.template(name), item.resources) for name, item in shares.items()}
        verdicts.update(self._try(containers, verdict, self._seconds_left(shares), "gpu_verify_timeout"))
        looks = {
            name: pod.vectoradds(replace(self.template(name), command=["true"]), shares[name].resources)
            for name in ended
            if not (self.template(name).knows_program or verdicts[name].checks.get(failures.VECTORADD))
        }
        return {**verdicts, **self._try(looks, identified, self._seconds_left(looks), "gpu_verify_timeout")}

    def _judged(self, name: str, done: Obj, logs: Mapping[str, str], asked: Share) -> Verdict:
        stranger = judge.other_machine(self.hardware(name), logs.values())
        if stranger:
            del self.facts[name]
        verdict = judge.finished(done, logs, asked, self.hardware(name), nodes.allocatable(self.nodes[name]))
        return judge.on_other_machine(verdict, stranger) if stranger else verdict

    def _try(
        self, containers: Mapping[str, list[Obj]], verdict: Judge, seconds: Mapping[str, int], setting: str
    ) -> dict[str, Verdict]:
        run_id = secrets.token_hex(3)
        pods = {
            name: pod.manifest(replace(self.template(name), seconds=seconds[name] + 10), self.nodes[name], some, run_id)
            for name, some in containers.items()
            if some
        }
        if not pods:
            return {}
        return Trial(self._api, self._template.namespace, pods, verdict, self._progress).run(seconds, setting)

    def _seconds_left(self, names: Collection[str]) -> dict[str, int]:
        spent = time.monotonic() - self._began
        return {name: max(1, round(self._settings[name].seconds - spent)) for name in names}

    def _share(self, name: str, taken: Counter[str]) -> Share:
        return share(self.nodes[name], taken, self.hardware(name), every_slice=name in self._widened)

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
        holders: dict[str, list[Obj]] = {}
        for other in workloads.gpu_pods_on(self._api, names):
            if pod.NODE_NOTE in annotations_of(other):
                rivals.setdefault(namespace_of(other), set()).add(other["metadata"]["uid"])
            else:
                taken[other["spec"]["nodeName"]] += gpus_held(other)
                holders.setdefault(other["spec"]["nodeName"], []).append(other)
        for namespace, uids in rivals.items():
            with Watch(self._api, [Query(PODS, namespace, pod.SELECTOR, workloads.UNFINISHED)]) as watch:
                for objects in watch.changes(min(self._seconds_left(names).values()) / 2):
                    if uids.isdisjoint(item["metadata"]["uid"] for item in objects["Pod"]):
                        break
        self.holders.update(holders)
        return taken

    def _clear_leftovers(self, names: Collection[str]) -> None:
        """If they belong to a run that is alive, it tries again after us."""
        found = self._api.list(Query(PODS, self._template.namespace, pod.SELECTOR))
        left = [item for item in found if annotations_of(item).get(pod.NODE_NOTE) in names]
        each(lambda item: self._api.delete(PODS, item, gracePeriodSeconds=0), left)


def _was_rejected(verdict: Verdict) -> bool:
    return any(finding.code == "verify-pod-rejected" for finding in verdict.findings)
