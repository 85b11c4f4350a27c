"""Release nodes to the operator, a batch at a time, and prove each before the next. The caller holds the Lease."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Collection, Iterable

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._cluster.api import Api, each
from .._cluster.objects import Obj, full_name, name_of
from .._cluster.resources import NODES, PODS, Query
from .._entry import Call
from .._findings import ERROR, WARNING, Finding, StopError, from_dicts, listed
from .._model.consent import Consent
from .._options import VERIFY
from .._release import lease
from .._release.wait import Wait
from .._values.tree import merge, nest
from .._verify import run as verify
from . import jobs, judge, marks
from .drivers import Drivers
from .plan import Plan, why_not_evicted
from .target import Target

_VERIFY_OPTIONS = ("image", "command", "test", "image_pull_secrets", "namespace", "timeout")


class Rollout:
    """`entries` has the option `hosts`, by Node. `rows` and `findings` grow as the work goes on."""

    def __init__(self, call: Call, api: Api, entries: dict[str, Obj], consent: Consent) -> None:
        self._call, self._api, self._entries, self.consent = call, api, entries, consent
        self._parent = os.getppid()
        self.rows: dict[str, dict[str, Any]] = {}
        self.findings: list[Finding] = []
        self.changed = False

    def job_seconds(self, name: str) -> int:
        own = self._entries[name]["job_timeout"]
        return int(self._call.params["job_timeout"] if own is None else own)

    def hold(self, drivers: Drivers, names: Iterable[str], version: str) -> None:
        """`version` is the way back for a node that has no driver pod."""
        wanted = [name for name in names if not marks.is_skipped(drivers.nodes[name])]
        self._patch(wanted, lambda node: marks.hold(node, drivers.version_on(name_of(node)) or version))

    def run(self, target: Target, drivers: Drivers, plan: Plan) -> None:
        tried: set[str] = set()
        failed: list[str] = []
        proved, budget = False, self._call.params["max_failures"]
        while len(failed) <= budget:
            batch = plan.next_batch(tried, proved=proved)
            if not batch:
                self._patch([name for name in plan.current if marks.is_marked(drivers.nodes[name])], marks.lift)
                self._verify(plan.current)
                return
            tried.update(batch)
            released = self._release(target, drivers, batch)
            passed = self._prove(target, drivers, released)
            self._patch(passed, marks.lift)
            proved |= bool(passed)
            failed += [name for name in released if name not in passed]
        summary = f"the upgrade stopped at {listed(failed)}, since gpu_operator_driver_max_failures is {budget}"
        fix = "what failed stays cordoned; if it passed with its old driver, suspect the new one, and go back"
        self.findings.append(Finding("driver-upgrade-stopped", summary, fix, severity=WARNING))

    def _release(self, target: Target, drivers: Drivers, batch: list[str]) -> list[str]:
        """The cordon lets jobs run out. It also keeps new ones away until the proof, which the operator would not."""
        released = []
        self._require_control(target)
        self._patch(batch, marks.take)
        for name, pods in jobs.await_end(
            self._api, {name: self.job_seconds(name) for name in batch}, self._call.progress
        ):
            refusal = pods and why_not_evicted(pods, target.policy, allowed=self.consent.allows(name))
            if refusal:
                self.findings.append(refusal.on(name))
                untouched = name in drivers.pods and not drivers.is_newest(drivers.pods[name])
                self._patch([name] if untouched and not marks.in_flight(drivers.nodes[name]) else [], marks.give_back)
                continue
            self._require_control(target)
            self._patch([name], marks.release)
            released.append(name)
            if pods:
                summary, seen = "GPU pods were left to the operator to evict", [f"pod {full_name(pod)}" for pod in pods]
                fix = "start anew any that has no controller"
                self.findings.append(Finding("pods-evicted", summary, fix, seen, name, WARNING))
        return released

    def _prove(self, target: Target, drivers: Drivers, names: list[str]) -> list[str]:
        """Return the nodes that have the new driver, and passed on every GPU."""
        namespace, progress = target.site.namespace, self._call.progress
        old_pods = {pod["metadata"]["uid"] for pod in self._api.list(Query(PODS, namespace))}
        wait = Wait(self._api, names, {}, progress, partial(judge.standing, drivers, target.version))
        stuck = wait.run(namespace, self._call.params["wait_timeout"], old_pods, new_operator=False).findings
        self.findings += stuck
        ready = [name for name in names if all(finding.node != name for finding in stuck)]
        self._verify(ready, strict=True)
        passed = []
        for row in (self.rows[name] for name in ready if self.rows.get(name, {}).get("status") == "passed"):
            wrong = judge.mismatch(row["driver"], target.version)
            self.findings += [wrong.on(row["name"])] if wrong else []
            passed += [] if wrong else [row["name"]]
        if passed:
            progress(f"{listed(passed)}: passed with driver {target.version}")
        return passed

    def _verify(self, names: Collection[str], *, strict: bool = False) -> None:
        """With `strict`, a GPU that could not be tested fails the node."""
        if not names:
            return
        params = self._call.params
        own = {key: params[f"verify_{key}"] for key in _VERIFY_OPTIONS}
        entries = [_without_driver(self._entries[name]) for name in names]
        given = {**params, **own, "api_was_up": True, "hosts": entries}
        defaults = ArgumentSpecValidator(VERIFY).validate({}).validated_parameters
        options = {key: value if given.get(key) is None else given[key] for key, value in defaults.items()}
        outcome = verify.run(replace(self._call, params=options))
        self.changed |= outcome["changed"]
        self.rows.update({row["name"]: row for row in outcome.get("nodes", ())})
        busy = [name for name in names if strict and self.rows.get(name, {}).get("status") == "busy"]
        self.findings += [
            replace(item, severity=ERROR) if item.node in busy and item.code == "gpus-busy" else item
            for item in from_dicts(outcome["findings"])
        ]

    def _patch(self, names: Collection[str], change: Callable[[Obj], Obj]) -> None:
        def patch(name: str) -> None:
            node = self._api.get(NODES, name)
            if node:
                self._api.patch(NODES, node, change(node))

        self.changed |= bool(names)
        each(patch, names)

    def _require_control(self, target: Target) -> None:
        """A worker outlives an ansible-playbook that was killed, and a run that stalls can lose its Lease."""
        if not lease.is_mine(self._api, target.site.namespace):
            raise StopError(Finding("release-locked", "another run has taken the release over", "run again after it"))
        if os.getppid() != self._parent:
            raise StopError(Finding("run-interrupted", "the process that started this task has ended", "run again"))


def _without_driver(entry: Obj) -> Obj:
    """The facts are from before the upgrade, and the version that was asked for outranks gpu_expect."""
    return merge(
        entry, *(nest(key, None) for key in ("facts.driver.version", "expect.driver") if entry.get(key.split(".")[0]))
    )
