"""Upgrade the operator's driver: look, hold every node, change the release, then release and prove node by node."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Collection, Iterator

from .._cluster import hosts, rights, workloads
from .._cluster.api import Api
from .._cluster.objects import Obj, full_name, name_of
from .._entry import Call
from .._findings import WARNING, Finding, StopError, errors, result, stop_on_errors, unreachable
from .._model.consent import Consent
from .._plan.machine import Machine
from .._plan.rights import needed_rights
from .._release import lease, summary
from .._release import site as sites
from .._release.apply import apply
from .._release.change import NOTHING
from .._release.helm import Helm, workspace
from .._release.operands import DRIVER
from .._release.request import Request
from .._release.site import Site
from .._release.stored import read_release
from .._state import failures
from .._values.tree import get
from . import drivers as driver_pods
from . import jobs, marks, probe
from . import plan as plans
from . import target as targets
from .drivers import Drivers
from .plan import Plan
from .rollout import Rollout
from .target import Target


def run(call: Call) -> dict[str, Any]:
    params = call.params
    if min(params["batch"], params["max_failures"], params["job_timeout"]) < 0:
        raise StopError(Finding("options-invalid", "batch, max_failures or job_timeout is negative", "use 0 or more"))
    play, api = hosts.read_hosts(params["hosts"]), Api(params)
    site = sites.observe(api, params["namespace"])
    sites.require_helm_release(site)
    if not (site.release and site.policy):
        raise StopError(Finding("operator-missing", "there is no GPU Operator to upgrade", "run gpuops.bringup.site"))
    nodes = list(site.nodes.values())
    consent = hosts.consent(params["hosts"], nodes, default=params["allow_disruption"])
    upgrade = _Upgrade(call, api, hosts.match(play, nodes), consent)
    try:
        with workspace() as helm:
            upgrade.run(helm, site)
    except StopError as error:  # Reported with what has changed so far.
        upgrade.findings += [finding for finding in error.findings if finding not in upgrade.findings]
    return upgrade.outcome()


class _Upgrade:
    def __init__(self, call: Call, api: Api, matches: hosts.Matches, consent: Consent) -> None:
        self._call, self._api, self._matches = call, api, matches
        self._hosts = {name: host for name, host in matches.usable.items() if not host.unreachable}
        entries = {matches.names[item["name"]]: item for item in call.params["hosts"] if item["in_run"]}
        self._rollout = Rollout(call, api, entries, consent)
        self._drivers = Drivers({}, {}, {})
        self._told: dict[str, Any] = {"changed": False, "batches": [], "jobs": {}}
        self.findings = matches.findings + [
            unreachable(host.unreachable).on(name) for name, host in matches.usable.items() if host.unreachable
        ]

    def run(self, helm: Helm, site: Site) -> None:
        self._drivers = driver_pods.observe(self._api, site.namespace)
        if not (self._drivers.served and DRIVER.enabled(get(site.policy, "spec"))):
            self.findings += [plans.not_managed("the operator runs no driver").on(name) for name in self._hosts]
            return
        target, plan = self._decide(helm, site)
        if self._call.check_mode:
            self.findings += [*target.findings, *plan.findings]
            return
        with lease.held(self._api, site.namespace, self._call.progress):
            self._drivers = driver_pods.observe(self._api, site.namespace)
            if read_release(self._api, site.name, site.namespace) != site.release:  # Another run came first.
                target, plan = self._decide(helm, sites.observe(self._api, site.namespace))
            self.findings += target.findings
            self._change_release(helm, target, plan)
            try:
                self._roll_out(target)
            finally:
                self._drivers = driver_pods.observe(self._api, site.namespace)
                self.findings += marks.unfinished(self._drivers.nodes.values(), target.version)

    def outcome(self) -> dict[str, Any]:
        findings = [*self.findings, *self._rollout.findings]
        untested = (node for name, node in self._drivers.nodes.items() if name not in self._rollout.rows)
        findings += [finding for node in untested for finding in failures.remembered(node, WARNING)]
        failed = {finding.node for finding in errors(findings)}
        rows = [{"name": name, "status": "unknown", **self._rollout.rows.get(name, {})} for name in self._hosts]
        for row in rows:
            facts = self._hosts[row["name"]].facts
            row.setdefault("gpus", facts and len(facts.container_gpus))
            row.setdefault("driver", self._drivers.version_on(row["name"]) or (facts and facts.driver.version))
            row["status"] = "failed" if row["name"] in failed else row["status"]
        changed = self._told["changed"] if self._call.check_mode else self._rollout.changed
        return result(findings, **{**self._told, "changed": changed}, hosts=self._matches.names, nodes=rows)

    def _decide(self, helm: Helm, site: Site) -> tuple[Target, Plan]:
        """Stops at anything that would keep the upgrade from being safe."""
        params, drivers = self._call.params, self._drivers
        request, scope = Request.from_params(params), list(self._matches.names.values())
        target = targets.prepare(self._api, helm, site, request, params["driver_version"], scope)
        stop_on_errors(target.findings)
        machines = [
            Machine(host.name, drivers.nodes[name], host.facts)
            for name, host in self._hosts.items()
            if host.facts and name in drivers.served
        ]
        stop_on_errors(targets.misfits(target, machines) + rights.missing(self._api, self._rights(target)))
        running = jobs.by_node(self._api, workloads.pods_on(self._api, self._hosts))
        plan = self._plan(target, partial(target.would_keep, drivers), running)
        lines = plans.preview(plan, running, target.policy, self._rollout.job_seconds, self._rollout.consent)
        lines += [f"{name}: its hold is lifted" for name in plan.current if marks.is_marked(drivers.nodes[name])]
        diffs = [summary.diff(site, target.change)] if target.change.action != NOTHING else []
        if lines:
            self._call.progress("\n  ".join([f"Upgrade to driver {target.version}:", *lines]))
            diffs.append({"prepared": "".join(f"{line}\n" for line in lines)})
        self._told = {
            "changed": bool(diffs or target.change.objects),
            "diff": diffs,
            "driver_version": target.version,
            "batches": plan.batches(),
            "jobs": {name: list(map(full_name, running[name])) for name in plan.moving if name in running},
        }
        return target, plan

    def _plan(self, target: Target, is_current: Callable[[Obj], bool], busy: Collection[str]) -> Plan:
        size = self._call.params["batch"] or plans.batch_size(self._drivers, target.policy)
        names = [name for name in self._hosts if name in self._drivers.nodes]
        return plans.decide(self._drivers, names, is_current, busy, size, resuming=not target.reloads)

    def _rights(self, target: Target) -> Iterator[rights.Right]:
        site = target.site
        yield from needed_rights(site, target.change, (), self._call.params["verify_namespace"])
        yield from rights.rights("create delete patch watch", "leases.coordination.k8s.io", site.namespace)
        yield from rights.rights("watch", "pods")
        yield from rights.rights("create delete", "pods", site.namespace)

    def _change_release(self, helm: Helm, target: Target, plan: Plan) -> None:
        site, change, drivers = target.site, target.change, self._drivers
        seconds, progress = self._call.params["wait_timeout"], self._call.progress
        if target.reloads and not change.objects:  # One of those could be the pull secret.
            sound = [name for name in plan.moving if not marks.has_started(drivers.nodes[name])]
            wanted = probe.images(drivers, sound, change.new)
            stop_on_errors(probe.pull(self._api, site.namespace, wanted, change.new, seconds, progress))
        running = str(get(change.old, "driver.version"))
        self._rollout.hold(drivers, drivers.served if target.reloads else plan.moving, running)
        self._rollout.changed |= bool(change.action != NOTHING or change.objects)
        try:
            apply(self._api, helm, site, change)
        except StopError:
            self.findings += marks.unfinished(driver_pods.observe(self._api, site.namespace).nodes.values(), running)
            raise

    def _roll_out(self, target: Target) -> None:
        site, seconds = target.site, self._call.params["wait_timeout"]
        stale = {name_of(item): item["metadata"]["generation"] for item in site.daemonsets if target.reloads}
        driver_pods.await_template(self._api, site.namespace, target.version, stale, seconds, self._call.progress)
        self._drivers = drivers = driver_pods.observe(self._api, site.namespace)
        plan = self._plan(target, drivers.is_newest, jobs.by_node(self._api, workloads.pods_on(self._api, self._hosts)))
        self.findings += plan.findings
        self._rollout.hold(drivers, plan.moving, target.version)
        self._rollout.run(target, drivers, plan)
