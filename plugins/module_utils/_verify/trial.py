"""One round of pods on many nodes at once: create, watch, read, delete."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Callable, Mapping

from .._cluster import nodes
from .._cluster.api import Api, ApiError, each
from .._cluster.objects import Obj, annotations_of, name_of
from .._cluster.resources import NODES, PODS, Query
from .._cluster.watch import Watch
from .._diagnosis import observe, pods
from .._diagnosis.snapshot import Snapshot, Standing
from .._findings import Finding
from .._progress import Progress
from . import judge
from .judge import Verdict
from .output import PASS
from .pod import NODE_NOTE, SELECTOR

Judge = Callable[[str, Obj, Mapping[str, str]], Verdict]  # From a node's name, its pod, and each container's output.
_UNSCHEDULABLE_SECONDS, _QUIET_SECONDS = 3, 5
_REFUSALS = (
    (
        "quota-exceeded",
        "a ResourceQuota wants the verification pod to name its CPU and memory",
        "failed quota.*must specify",
        "give the namespace a LimitRange with defaults, or set gpu_verify_namespace to another namespace",
    ),
    (
        "quota-exceeded",
        "a ResourceQuota refuses the verification pod",
        "exceeded quota",
        "raise the quota, or set gpu_verify_namespace to another namespace",
    ),
    (
        "admission-denied",
        "an admission policy refuses the verification pod",
        "admission webhook|AdmissionPolicy|violates PodSecurity|security context constraint",
        f"exempt pods with the labels {SELECTOR}, or set gpu_verify_namespace or gpu_verify_image to what it allows",
    ),
    (
        "rights-missing",
        "the account may not create the verification pod",
        "cannot create resource",
        "grant this right, or set gpu_verify_namespace to another namespace",
    ),
    (
        "pod-refused",
        "the API server refuses the verification pod",
        "",
        "clear the cause quoted, or set gpu_verify_namespace to another namespace",
    ),
)


class Trial:
    """`manifests` has a pod for each node, all in `namespace`."""

    def __init__(
        self, api: Api, namespace: str, manifests: Mapping[str, Obj], verdict: Judge, progress: Callable[[str], None]
    ) -> None:
        self._api, self._namespace, self._open, self._verdict = api, namespace, dict(manifests), verdict
        self._progress = Progress(progress)
        self._verdicts: dict[str, Verdict] = {}
        self._seen: dict[str, tuple[Obj, int, Standing]] = {}  # With the pod and the number of events that it rests on.
        self._down: dict[str, Finding | None] = {}
        self._news_at = time.monotonic()
        self._since: dict[tuple[str, str], float] = {}

    def run(self, seconds: Mapping[str, int], setting: str) -> dict[str, Verdict]:
        """Each node has its own `seconds`. `setting` is the name by which the user can allow more."""
        queries = [Query(PODS, self._namespace, SELECTOR), *observe.event_queries(self._namespace)]
        waiting: dict[str, Standing] = {}

        def give_up(name: str) -> None:
            finding = waiting[name].timed_out(seconds[name], setting)
            self._end(name, judge.unfinished(finding, self._seen[name][0] if name in self._seen else None))

        try:
            with Watch(self._api, queries) as watch:
                each(self._create, list(self._open))
                began = time.monotonic()
                for objects in watch.changes(max(seconds.values())):
                    waiting = self._judge(objects)
                    each(give_up, [name for name in waiting if time.monotonic() - began >= seconds[name]])
                    if not self._open:
                        break
                    self._progress.show({name: waiting[name].waiting for name in self._open})
            each(give_up, list(self._open))
        finally:
            each(self._delete, list(self._open))
        return self._verdicts

    def _create(self, name: str) -> None:
        try:
            self._api.create(PODS, self._open[name])
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:  # The first answer was lost, and the request was sent again.
                return
            if not error.status:
                raise
            code, summary, _, fix = next(row for row in _REFUSALS if re.search(row[2], error.message))
            self._end(name, judge.failed(Finding(code, summary, fix, [error.message])))

    def _judge(self, objects: Mapping[str, list[Obj]]) -> dict[str, Standing]:
        """Return the nodes that are still on their way."""
        snapshot = Snapshot(objects, lambda _pod, _status: "")
        by_name = {name_of(pod): pod for pod in snapshot.all("Pod")}
        ended, waiting = [], {}
        if time.monotonic() - self._news_at > _QUIET_SECONDS:
            self._look_at_nodes()
        for name, wanted in list(self._open.items()):
            pod = by_name.get(name_of(wanted))
            if pod and judge.has_ended(pod):
                ended.append(pod)
                continue
            standing, now = self._standing(snapshot, name, pod), time.monotonic()
            if standing.cause and now - self._since.setdefault((name, standing.cause.code), now) >= standing.patience:
                raced = standing.cause.code in ("pod-unschedulable", "verify-pod-deleted")
                self._end(name, judge.unfinished(standing.cause, pod, retry=raced))
            else:
                waiting[name] = standing
        each(self._read, ended)
        return waiting

    def _look_at_nodes(self) -> None:
        """A pod on a node that has gone silent just stays as it is."""
        found = {name_of(node): node for node in self._api.list(Query(NODES))}
        self._down = {
            name: nodes.not_ready(found[name]) if name in found else nodes.not_found(name) for name in self._open
        }
        self._news_at = time.monotonic()

    def _standing(self, snapshot: Snapshot, name: str, pod: Obj | None) -> Standing:
        if self._down.get(name):
            return Standing("the node", cause=self._down[name])
        if pod is None:
            fix = "run again, with no other run on this node"
            gone = Finding("verify-pod-deleted", "something deleted the verification pod", fix)
            return Standing("the pod to appear", cause=gone, patience=0 if name in self._seen else 30)
        events, before = len(snapshot.events_of(pod)), self._seen.get(name)
        if not (before and before[0] is pod and before[1] == events):
            self._seen[name] = (pod, events, _standing(snapshot, pod))
        return self._seen[name][2]

    def _read(self, pod: Obj) -> None:
        def output(status: Obj) -> str:
            message = str(status["state"]["terminated"].get("message", ""))
            try:  # The kubelet cuts a long message short.
                return message if PASS in message else self._api.log(pod, status["name"])
            except ApiError as error:
                return message or f"cannot read the log: {error.message}"

        name = annotations_of(pod)[NODE_NOTE]
        self._end(
            name,
            judge.rejected(pod) or self._verdict(name, pod, {item["name"]: output(item) for item in judge.ours(pod)}),
        )

    def _end(self, name: str, verdict: Verdict) -> None:
        self._verdicts[name], self._news_at = verdict, time.monotonic()
        self._seen.pop(name, None)
        self._delete(name)

    def _delete(self, name: str) -> None:
        with suppress(ApiError):  # The next run clears what is left.
            self._api.delete(PODS, self._open[name], gracePeriodSeconds=0)
        del self._open[name]


def _standing(snapshot: Snapshot, pod: Obj) -> Standing:
    seen = [f"pod {name_of(pod)}"]
    if judge.has_started(pod):  # Judged when all have ended.
        return Standing("the test to end", seen)
    found = pods.trouble(snapshot, pod) or Standing("the image to be pulled and started", seen)
    bound = pod["spec"].get("nodeName")
    return found if bound else replace(found, waiting="the scheduler", patience=_UNSCHEDULABLE_SECONDS)
