"""Carry out a change to the release, and wait for the nodes."""

from __future__ import annotations

import json
from typing import Any, Collection

from .._cluster.api import Api
from .._cluster.nodes import allocatable, has_gpu
from .._cluster.objects import full_name, name_of, namespace_of
from .._cluster.resources import CONFIG_MAPS, NAMESPACES, PODS, SECRETS, Query
from .._cluster.workloads import gpu_pods_on
from .._diagnosis import chain
from .._entry import Call
from .._findings import INFO, Finding, StopError, result, stop_on_errors
from .._redact import redact
from .._values.tree import merge
from . import change as changes
from . import guards, holds, proxy
from . import site as sites
from .change import INSTALL, NOTHING, UPGRADE, Change, Request
from .helm import Helm, workspace
from .operands import CHAIN
from .site import Site
from .stored import RECORD_NAME, Record, write_record
from .wait import Wait, Waited


def run(call: Call) -> dict[str, Any]:
    request = Request.from_params(call.params)
    api = Api(call.params)
    site = sites.observe(api, call.params["namespace"])
    with workspace() as helm:
        return (
            _present(call, api, helm, site, request)
            if call.params["state"] == "present"
            else _absent(call, api, helm, site)
        )


def _present(call: Call, api: Api, helm: Helm, site: Site, request: Request) -> dict[str, Any]:
    nodes = call.params["nodes"]
    change = changes.prepare(api, helm, site, request, lambda _defaults: call.params["derived_values"])
    findings = guards.check(api, site, request, change, call.params["scope"] or nodes)
    stop_on_errors(findings)
    held = holds.decide(site.nodes.values(), nodes, first_install=change.action == INSTALL)
    diffs = [changes.diff(site, change)] if change.action != NOTHING else []
    diffs += [holds.diff(held)] if held else []
    diffs += [{"prepared": f"{kind.kind} {full_name(item)} is written"} for kind, item in change.objects]
    outcome = {"changed": bool(diffs), "diff": diffs, "action": change.action, "version": change.chart.version}
    outcome.update(name=site.name, namespace=site.namespace, release_values=redact(change.values), nodes=[])
    if call.check_mode:
        return result(findings, **outcome)
    old_pods = {pod["metadata"]["uid"] for pod in api.list(Query(PODS, site.namespace))} if site.release else set()
    try:
        _apply(api, helm, site, change, held)
        if call.params["wait"]:
            wait = Wait(api, nodes, _due_to_change(site, change), call.progress)
            new_operator = bool(site.release and site.release.version != change.chart.version)
            waited = wait.run(site.namespace, call.params["wait_timeout"], old_pods, new_operator=new_operator)
            findings += _conclude(api, waited, nodes, outcome)
    except StopError as error:  # Reported with what has changed so far.
        findings += error.findings
    return result(findings, **outcome)


def _apply(api: Api, helm: Helm, site: Site, change: Change, held: holds.Holds) -> None:
    holds.apply(api, holds.Holds(held.place, []))
    if change.action == INSTALL:
        api.apply(NAMESPACES, {"metadata": {"name": site.namespace, "labels": {guards.POD_SECURITY: "privileged"}}})
    for kind, item in change.objects:
        api.apply(kind, item)
    if change.action != NOTHING:
        # Until Helm has finished, the record covers both the old settings and the new.
        both = merge(site.record.applied, change.record.applied, env_by_name=True)
        write_record(api, site.namespace, Record(change.record.derived, both))
        flags = ["--install", "--reset-values", "--values=-", "--disable-openapi-validation", *helm.client_side_flags()]
        error = helm.on_cluster(
            api, site.namespace, "upgrade", site.name, change.chart.path, *flags, stdin=json.dumps(change.values)
        ).error
        if error:
            raise StopError(_helm_failed(site, change.action, error))
        if both != change.record.applied:
            write_record(api, site.namespace, change.record)
    holds.apply(api, holds.Holds([], held.lift))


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


def _absent(call: Call, api: Api, helm: Helm, site: Site) -> dict[str, Any]:
    pods = [] if call.params["allow_disruption"] or not site.release else gpu_pods_on(api, guards.served(site))
    if pods:
        fix = f"wait for these pods to end; or {guards.ALLOW}, which interrupts them"
        seen = [f"pod {full_name(pod)}" for pod in pods]
        raise StopError(Finding("change-interrupts-work", "GPU pods are running", fix, seen))
    held = holds.decide(site.nodes.values(), None, first_install=False)
    ours = [(SECRETS, RECORD_NAME), (SECRETS, proxy.SECRET_NAME), (CONFIG_MAPS, proxy.CA_NAME)]
    left = [(kind, item) for kind, name in ours for item in [api.get(kind, name, site.namespace)] if item]
    if not call.check_mode:
        error = site.release and helm.on_cluster(api, site.namespace, "uninstall", site.name).error
        if error:
            raise StopError(_helm_failed(site, "uninstall", error))
        for kind, item in left:
            api.delete(kind, item)
        holds.apply(api, held)
    diffs = [{"before": f"Helm release {site.namespace}/{site.name}\n", "after": ""}] if site.release else []
    return result([], changed=bool(site.release or left or held), diff=diffs + ([holds.diff(held)] if held else []))


def _helm_failed(site: Site, action: str, error: str) -> Finding:
    back = site.release and site.release.deployed_revision
    undo = (
        f"; nothing was rolled back, which `helm rollback {site.name} {back} --namespace {site.namespace}` does"
        if back
        else ""
    )
    return Finding(
        "helm-failed",
        f"Helm could not {action} the release",
        f"clear the cause and run again{undo}",
        error.splitlines()[:5],
    )
