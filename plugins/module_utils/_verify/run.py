"""Verify nodes: check what they advertise, then run vectoradd on it."""

from __future__ import annotations

import secrets
import time
from collections import Counter
from dataclasses import replace
from typing import Any, Callable, Collection, Mapping

from .._cluster import hosts, nodes, workloads
from .._cluster.api import Api, ApiError, each
from .._cluster.objects import Obj, annotations_of, labels_of, name_of, search
from .._cluster.requests import gpus_held
from .._cluster.resources import NODES, PODS, POLICIES, RUNTIME_CLASSES, Query
from .._cluster.watch import Watch
from .._diagnosis import chain, observe
from .._diagnosis.snapshot import Snapshot
from .._entry import Call
from .._findings import Finding, StopError, result
from .._release.mirror import Mirror
from . import judge, pod
from .example import example
from .judge import Verdict
from .trial import Trial

_ROUNDS = 3
# After a device plugin restarts, the kubelet takes up to ten seconds to report its GPUs again.
_STATUS_SECONDS = 11


def run(call: Call) -> dict[str, Any]:
    params = call.params
    play = hosts.read_hosts(params["hosts"] or ())
    mirror = Mirror.from_option(params["mirror"])
    api = Api(params)
    listed, policies, classes = each(api.list, map(Query, (NODES, POLICIES, RUNTIME_CLASSES)))
    policy = policies[0] if policies else None
    home = search("status.namespace", policy)
    matches = hosts.match(play, listed)
    if params["hosts"] is not None:
        names = list(matches.usable)
    elif params["nodes"] is not None:
        names = list(dict.fromkeys(params["nodes"]))
    else:
        names = [name_of(node) for node in listed if nodes.has_gpu(node)]
    if not names and not matches.findings:
        raise StopError(chain.NO_GPU_NODES)
    template = pod.Template(
        "",
        params["namespace"] or home or "default",
        mirror.image(params["image"]),
        [*params["image_pull_secrets"], *mirror.pull_secrets],
        pod.runtime_class(policy, classes),
        params["timeout"],
    )
    known = {name: len(host.facts.container_gpus) for name, host in matches.usable.items() if host.facts}
    fleet = _Fleet(api, listed, known, home)
    verdicts = fleet.preview(names) if call.check_mode else fleet.verify(names, template, call.progress)
    findings = [finding.on(name) for name in names for finding in verdicts[name].findings]
    return result(
        [*matches.findings, *findings],
        nodes=[fleet.row(name, verdicts[name], template) for name in names],
        hosts=matches.names,
        suspects=[host.name for name, host in matches.usable.items() if fleet.is_suspect(name, verdicts[name])],
    )


class _Fleet:
    """`known` has the number of GPUs that each host itself showed. `home` is the operator's namespace, if any."""

    def __init__(self, api: Api, listed: list[Obj], known: Mapping[str, int], home: str | None) -> None:
        self._api, self._known, self._home = api, known, home
        self._nodes = {name_of(node): node for node in listed}
        self._in_use: set[str] = set()

    def preview(self, names: Collection[str]) -> dict[str, Verdict]:
        return {
            name: Verdict(judge.UNKNOWN) if name in self._nodes else judge.failed(nodes.not_found(name))
            for name in names
        }

    def verify(
        self, names: Collection[str], template: pod.Template, progress: Callable[[str], None]
    ) -> dict[str, Verdict]:
        deadline = time.monotonic() + template.seconds
        self._clear_leftovers(set(names), template.namespace)
        verdicts: dict[str, Verdict] = {}
        for round_number in range(_ROUNDS):
            if round_number or any(map(self._catching_up, names)):
                self._refresh(names)
            unfit = self._explained({name: finding for name in names for finding in [self._unfit(name)] if finding})
            verdicts.update({name: judge.failed(finding) for name, finding in unfit.items()})
            shares = self._shares([name for name in names if name not in unfit])
            verdicts.update({name: judge.busy(share, 0) for name, share in shares.items() if not share.resources})
            work = {name: (self._nodes[name], share) for name, share in shares.items() if share.resources}
            if work:
                trial = Trial(self._api, replace(template, run_id=secrets.token_hex(3)), work, progress)
                verdicts.update(trial.run(max(1, round(deadline - time.monotonic()))))
            names = [name for name in work if verdicts[name].retry]
            if not names:
                break
        return verdicts

    def row(self, name: str, verdict: Verdict, template: pod.Template) -> dict[str, Any]:
        node = self._nodes.get(name)
        share = node and self._idle_share(name)
        return {
            "name": name,
            "status": verdict.status,
            "allocatable": nodes.allocatable(node) if node else None,
            "proved": verdict.proved,
            "example": example(template, node) if node and verdict.proved and verdict.status != judge.FAILED else None,
            "sliced": bool(share and not share.whole),
            "driver": labels_of(node).get("nvidia.com/cuda.driver-version.full") if node else None,
        }

    def is_suspect(self, name: str, verdict: Verdict) -> bool:
        """vectoradd ran there and failed, and no other pod holds a GPU, so the host itself can be tested."""
        return verdict.status == judge.FAILED and verdict.proved is not None and name not in self._in_use

    def _idle_share(self, name: str) -> pod.Share:
        return pod.share(self._nodes[name], Counter(), self._known.get(name))

    def _unfit(self, name: str) -> Finding | None:
        node = self._nodes.get(name)
        if node is None:
            return nodes.not_found(name)
        return nodes.not_ready(node) or judge.shortfall(node, self._idle_share(name), self._known.get(name))

    def _catching_up(self, name: str) -> bool:
        """A plugin that went away leaves its capacity, and nothing allocatable."""
        node = self._nodes.get(name)
        return bool(node and not nodes.allocatable(node) and any(nodes.gpu_resources(node, "capacity").values()))

    def _refresh(self, names: Collection[str]) -> None:
        with Watch(self._api, [Query(NODES)]) as watch:
            for objects in watch.changes(_STATUS_SECONDS):
                self._nodes = {name_of(node): node for node in objects["Node"]}
                if not any(map(self._catching_up, names)):
                    return

    def _explained(self, unfit: dict[str, Finding]) -> dict[str, Finding]:
        """No allocatable GPU is a symptom. If there is an operator, and we may look at it, name the cause."""
        empty = [name for name, finding in unfit.items() if finding.code == "gpus-not-allocatable"]
        if not (empty and self._home):
            return unfit
        queries = observe.queries(self._home)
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

    def _shares(self, names: Collection[str]) -> dict[str, pod.Share]:
        """Only free GPUs are asked for, so our pods never queue behind users' work, nor preempt it."""
        taken: dict[str, Counter[str]] = {name: Counter() for name in names}
        for other in workloads.pods_on(self._api, names):
            taken[other["spec"]["nodeName"]] += gpus_held(other)
        self._in_use.update(name for name, held in taken.items() if held)
        return {name: pod.share(self._nodes[name], taken[name], self._known.get(name)) for name in names}

    def _clear_leftovers(self, names: Collection[str], namespace: str) -> None:
        left = [
            item
            for item in self._api.list(Query(PODS, namespace, pod.SELECTOR))
            if annotations_of(item).get(pod.NODE_NOTE) in names
        ]
        each(lambda item: self._api.delete(PODS, item, gracePeriodSeconds=0), left)
