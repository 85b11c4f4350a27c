"""Install or upgrade the release, and wait for the nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Collection

from .._cluster import hosts, proof
from .._cluster.api import Api, each
from .._cluster.nodes import allocatable, has_gpu
from .._cluster.objects import Obj, full_name, name_of, namespace_of
from .._cluster.resources import NODES, PODS, Query
from .._core.redact import redact
from .._diagnosis import chain
from .._entry import Call
from .._findings import INFO, Finding, StopError, listed, result, stop_on_errors
from . import change as changes
from . import guards, holds, lease, summary
from . import site as sites
from .apply import apply, prepare_namespace
from .change import INSTALL, NOTHING, UPGRADE, Change
from .helm import Helm, workspace
from .operands import CHAIN
from .request import Request
from .site import Site
from .stored import read_release
from .wait import Wait, Waited


@dataclass(frozen=True)
class _Work:
    site: Site
    change: Change
    held: holds.Holds
    findings: list[Finding]
    new: list[Obj]

    def outcome(self) -> dict[str, Any]:
        site, change = self.site, self.change
        diffs = [summary.diff(site, change)] if change.action != NOTHING else []
        diffs += [holds.diff(self.held)] if self.held else []
        diffs += [{"prepared": f"{kind.kind} {full_name(item)} is written\n"} for kind, item in change.objects]
        diffs += [{"prepared": f"noted as not yet proved: {listed(map(name_of, self.new))}\n"}] if self.new else []
        about = {
            "name": site.name,
            "namespace": site.namespace,
            "action": change.action,
            "version": change.chart.version,
        }
        return {"changed": bool(diffs), "diff": diffs, **about, "release_values": redact(change.values), "nodes": []}


def run(call: Call) -> dict[str, Any]:
    request, api = Request.from_params(call.params), Api(call.params)
    if call.params["hosts"] is not None:
        matches = hosts.match(hosts.read_hosts(call.params["hosts"]), api.list(Query(NODES)))
        stop_on_errors(matches.findings)
        call = replace(
            call, params={**call.params, "nodes": list(matches.usable), "scope": list(matches.names.values())}
        )
    nodes = call.params["nodes"]
    with workspace() as helm:
        work = _decide(call, api, helm, request)
        if call.check_mode:
            return result(work.findings, **work.outcome())
        namespace = work.site.namespace
        old_pods = {pod["metadata"]["uid"] for pod in api.list(Query(PODS, namespace))} if work.site.release else set()
        try:
            each(lambda node: api.patch(NODES, node, proof.Proof().as_patch()), work.new)
            if work.change.action == INSTALL:
                prepare_namespace(api, work.site)
            if work.change.action != NOTHING or work.change.objects or lease.exists(api, namespace):
                with lease.held(api, namespace, call.progress):
                    if read_release(api, work.site.name, namespace) != work.site.release:  # Another run came first.
                        work = _decide(call, api, helm, request)
                    holds.apply(api, holds.Holds(work.held.place, []))
                    apply(api, helm, work.site, work.change)
            holds.apply(api, holds.Holds([], work.held.lift))
        except StopError as error:  # Reported with what has changed so far.
            return result([*work.findings, *error.findings], **work.outcome())
    findings, outcome = work.findings, work.outcome()
    try:
        if call.params["wait"]:
            wait = Wait(api, nodes, _due_to_change(work.site, work.change), call.progress)
            waited = wait.run(namespace, call.params["wait_timeout"], old_pods, new_operator=work.change.new_chart)
            findings += _conclude(api, waited, nodes, outcome)
    except StopError as error:
        findings += error.findings
    return result(findings, **outcome)


def _decide(call: Call, api: Api, helm: Helm, request: Request) -> _Work:
    params = call.params
    site = sites.observe(api, params["namespace"])
    change = changes.prepare(api, helm, site, request, lambda _chart: params["derived_values"])
    findings = guards.check(api, helm, site, request, change, params["scope"] or params["nodes"])
    stop_on_errors(findings)
    held = holds.decide(site.nodes.values(), params["nodes"], first_install=change.action == INSTALL)
    # Pods that take a new node's GPUs the moment that they appear must not pass for a history of service.
    mine = (site.nodes[name] for name in params["nodes"] or () if name in site.nodes)
    return _Work(
        site, change, held, findings, [node for node in mine if not allocatable(node) and not proof.read(node)]
    )


def _due_to_change(site: Site, change: Change) -> dict[str, int]:
    """The ClusterPolicy has no observedGeneration, so its old DaemonSets would pass for the new ones."""
    restarting = [operand for operand in CHAIN if change.action == UPGRADE and operand.restarts(change.old, change.new)]
    return {
        name_of(item): item["metadata"]["generation"]
        for item in site.daemonsets
        if namespace_of(item) == site.namespace and any(operand.runs(item) for operand in restarting)
    }


def _conclude(api: Api, waited: Waited, nodes: Collection[str] | None, outcome: dict[str, Any]) -> list[Finding]:
    snapshot, findings = waited.snapshot, waited.findings
    late = holds.decide(snapshot.nodes.values(), nodes, first_install=False)
    holds.apply(api, late)
    failed = {finding.node for finding in findings}
    names = [name for name in chain.candidates(snapshot) if has_gpu(snapshot.nodes[name])] if nodes is None else nodes
    outcome["changed"] |= bool(late or waited.retried)
    outcome["nodes"] = [
        {
            "name": name,
            "status": "failed" if name in failed else "ready",
            "driver": chain.driver_version(snapshot, name),
            "allocatable": allocatable(snapshot.nodes[name]) if name in snapshot.nodes else None,
        }
        for name in names
    ]
    if not names:
        findings.append(chain.NO_GPU_NODES)
    if waited.retried:
        seen = [f"pod {full_name(pod)}" for pod in waited.retried]
        findings.append(
            Finding("operands-retried", "restarted operator pods that were stuck", "nothing to do", seen, severity=INFO)
        )
    return findings + holds.findings(
        [node for node in snapshot.nodes.values() if holds.is_ours(node) and node not in late.lift]
    )
