"""One round of vectoradd pods on many nodes at once: create, watch, read, delete."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Callable, Mapping

from .._cluster.api import Api, ApiError, each
from .._cluster.objects import Obj, annotations_of, name_of
from .._cluster.resources import PODS, Query
from .._cluster.watch import Watch
from .._diagnosis import observe, pods
from .._diagnosis.snapshot import Snapshot, Standing
from .._findings import Finding
from .._progress import Progress
from . import judge
from .judge import Verdict
from .pod import NODE_NOTE, SELECTOR, Share, Template, manifest

_UNSCHEDULABLE_SECONDS = 3


class Trial:
    def __init__(
        self, api: Api, template: Template, work: Mapping[str, tuple[Obj, Share]], progress: Callable[[str], None]
    ) -> None:
        self._api, self._template = api, template
        self._shares = {name: share for name, (_, share) in work.items()}
        self._open = {name: manifest(template, node, share.resources) for name, (node, share) in work.items()}
        self._progress = Progress(progress)
        self._verdicts: dict[str, Verdict] = {}
        self._seen: set[str] = set()
        self._since: dict[tuple[str, str], float] = {}

    def run(self, seconds: float) -> dict[str, Verdict]:
        namespace = self._template.namespace
        waiting: dict[str, Standing] = {}
        try:
            with Watch(self._api, [Query(PODS, namespace, SELECTOR), *observe.event_queries(namespace)]) as watch:
                each(self._create, list(self._open))
                for objects in watch.changes(seconds):
                    waiting = self._judge(objects)
                    if not waiting:
                        break
                    self._progress.show({name: standing.waiting for name, standing in waiting.items()})
        finally:
            each(self._delete, list(self._open))
        for name, standing in waiting.items():
            self._verdicts[name] = judge.failed(standing.timed_out(seconds, "gpu_verify_timeout"))
        return self._verdicts

    def _create(self, name: str) -> None:
        try:
            self._api.create(PODS, self._open[name])
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:  # The first answer was lost, and the request was sent again.
                return
            if not error.status:
                raise
            fix = "clear the cause quoted, or set gpu_verify_namespace to another namespace"
            self._end(
                name,
                judge.failed(Finding("pod-refused", "the API server refuses the vectoradd pod", fix, [error.message])),
            )

    def _judge(self, objects: Mapping[str, list[Obj]]) -> dict[str, Standing]:
        """Return the nodes that are still on their way."""
        snapshot = Snapshot(objects, lambda _pod, _status: "")
        by_name = {name_of(pod): pod for pod in snapshot.all("Pod")}
        ended, waiting = [], {}
        for name, wanted in list(self._open.items()):
            pod = by_name.get(name_of(wanted))
            if pod and judge.has_ended(pod):
                ended.append(pod)
                continue
            standing = self._standing(snapshot, name, pod)
            if (
                standing.cause
                and time.monotonic() - self._since.setdefault((name, standing.cause.code), time.monotonic())
                >= standing.patience
            ):
                self._end(name, judge.failed(standing.cause, retry=standing.cause.code == "pod-unschedulable"))
            else:
                waiting[name] = standing
        each(self._read, ended)
        return waiting

    def _standing(self, snapshot: Snapshot, name: str, pod: Obj | None) -> Standing:
        if pod is None:
            gone = Finding(
                "verify-pod-deleted", "something deleted the vectoradd pod", "run again, with no other run on this node"
            )
            return Standing("the pod to appear", cause=gone if name in self._seen else None)
        self._seen.add(name)
        if any("waiting" not in status["state"] for status in judge.ours(pod)):  # Judged when all have ended.
            return Standing("vectoradd to end", [f"pod {name_of(pod)}"])
        found = pods.trouble(snapshot, pod) or Standing(
            "the vectoradd image to be pulled and started", [f"pod {name_of(pod)}"]
        )
        return (
            found
            if pod["spec"].get("nodeName")
            else replace(found, waiting="the scheduler", patience=_UNSCHEDULABLE_SECONDS)
        )

    def _read(self, pod: Obj) -> None:
        def log(container: str) -> str:
            try:
                return self._api.log(pod, container)
            except ApiError as error:
                return f"cannot read the log: {error.message}"

        name = annotations_of(pod)[NODE_NOTE]
        logs = (
            {} if pod["status"].get("reason") else {status["name"]: log(status["name"]) for status in judge.ours(pod)}
        )
        self._end(name, judge.finished(pod, self._shares[name], logs))

    def _end(self, name: str, verdict: Verdict) -> None:
        self._verdicts[name] = verdict
        self._delete(name)

    def _delete(self, name: str) -> None:
        with suppress(ApiError):  # The next run clears what is left.
            self._api.delete(PODS, self._open[name], gracePeriodSeconds=0)
        del self._open[name]
