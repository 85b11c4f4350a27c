"""Verify nodes, hold them to what is expected, and keep their records."""

from __future__ import annotations

import time
from dataclasses import replace
from http import HTTPStatus
from typing import Any, Mapping

from .._cluster import hardware, hosts, nodes, proof
from .._cluster.api import Api, ApiError, each
from .._cluster.objects import Obj, name_of, search
from .._cluster.resources import NAMESPACES, NODES, POLICIES, PRIORITY_CLASSES, RUNTIME_CLASSES, Query
from .._diagnosis.chain import NO_GPU_NODES
from .._entry import Call
from .._findings import WARNING, Finding, StopError, errors, result
from .._release.mirror import Mirror
from .._state import failures
from . import history, judge, pod
from .fleet import Fleet
from .judge import Verdict
from .settings import Settings, for_node


def run(call: Call) -> dict[str, Any]:
    params = call.params
    play = hosts.read_hosts(params["hosts"] or ())
    mirror = Mirror.from_option(params["mirror"])
    api = Api(params)
    listed, template = api.list(Query(NODES)), _template(api, params)
    matches = hosts.match(play, listed)
    if params["hosts"] is not None:
        names = list(matches.usable)
    elif params["nodes"] is not None:
        names = list(dict.fromkeys(params["nodes"]))
    else:
        names = [name_of(node) for node in listed if nodes.has_gpu(node)]
    if not names and not matches.findings:
        raise StopError(NO_GPU_NODES)
    settings = {name: for_node(params, matches.usable.get(name), mirror) for name in names}
    facts = {name: host.facts for name, host in matches.usable.items()}
    fleet = Fleet(api, template, listed, settings, facts, call.progress)
    changes: dict[str, Obj] = {}
    if call.check_mode:
        verdicts = {name: _untested(name, fleet.nodes.get(name)) for name in names}
    else:
        verdicts = fleet.verify(names)
        verdicts.update(fleet.test(verdicts))
        for name in filter(fleet.nodes.__contains__, names):
            verdicts[name], changes[name] = _conclude(fleet, name, verdicts[name], settings[name])
    changes = {name: change for name, change in changes.items() if change}
    refusals = dict(zip(changes, each(lambda name: _write(api, fleet.nodes[name], changes[name]), changes)))
    written = [name for name in changes if not refusals[name]]
    for name in changes.keys() - written:
        findings = [*verdicts[name].findings, *refusals[name]]
        verdicts[name] = replace(verdicts[name], status=judge.FAILED, findings=findings)
    findings = [finding.on(name) for name in names for finding in verdicts[name].findings]
    findings += [hosts.NOT_VISITED.on(name) for name, host in matches.usable.items() if not host.ssh]
    return result(
        [*matches.findings, *findings],
        changed=bool(written),
        diff=[{"prepared": "".join(_described(name, changes[name]) for name in written)}] * bool(written),
        nodes=[_row(name, fleet.nodes.get(name), verdicts[name], fleet.template(name)) for name in names],
        hosts=matches.names,
        suspects=[
            host.name
            for name, host in matches.usable.items()
            if host.ssh and _ran_and_failed(verdicts[name]) and name not in fleet.holders
        ],
    )


def _template(api: Api, params: Mapping[str, Any]) -> pod.Template:
    policies, classes, priorities = each(
        lambda kind: _if_allowed(api, Query(kind)), (POLICIES, RUNTIME_CLASSES, PRIORITY_CLASSES)
    )
    policy = policies[0] if policies else None
    namespace = params["namespace"] or search("status.namespace", policy) or "default"
    return pod.Template(
        namespace,
        params["image"],
        params["command"] or (),
        params["image_pull_secrets"],
        params["timeout"],
        policy,
        classes,
        pod.lowest_priority(priorities),
        pod.user_in(next(iter(_if_allowed(api, Query(NAMESPACES, fields=f"metadata.name={namespace}"))), None)),
    )


def _if_allowed(api: Api, query: Query) -> list[Obj]:
    try:
        return api.list(query)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN or query.resource in (POLICIES, RUNTIME_CLASSES):
            raise
        return []


def _untested(name: str, node: Obj | None) -> Verdict:
    return Verdict(judge.UNKNOWN, failures.remembered(node, WARNING)) if node else judge.failed(nodes.not_found(name))


def _conclude(fleet: Fleet, name: str, verdict: Verdict, settings: Settings) -> tuple[Verdict, Obj]:
    """The node's last verdict, and the patch for its Node."""
    node, known, facts = fleet.nodes[name], verdict.hardware or fleet.hardware(name), fleet.facts.get(name)
    if verdict.status == judge.BUSY and not verdict.sliced:
        known = replace(known, count=known.count or nodes.allocatable(node))
    if any(finding.code == "host-not-the-node" for finding in verdict.findings):
        settings = replace(settings, expect=None)
    host_checks = failures.of_host(facts) if facts else {}
    given = history.Circumstances(settings, fleet.holders.get(name, ()), host_checks, time.time())
    verdict, record = history.conclude(node, verdict, known, given)
    notes = failures.to_annotate(node, verdict.checks)
    if record != proof.read(node):
        notes.update(record.as_patch()["metadata"]["annotations"])
    uncordon = settings.uncordon and verdict.status == judge.PASSED and nodes.is_cordoned(node)
    return verdict, {
        **({"metadata": {"annotations": notes}} if notes else {}),
        **({"spec": {"unschedulable": None}} if uncordon else {}),
    }


def _write(api: Api, node: Obj, change: Obj) -> list[Finding]:
    try:
        api.patch(NODES, node, change)
    except ApiError as error:
        fix = "grant patch on nodes; without its record, a failure or a lost GPU would be forgotten"
        return [Finding("node-not-updated", "cannot write to the Node", fix, [error.message])]
    return []


def _described(name: str, change: Obj) -> str:
    parts = {"metadata": "its record is written", "spec": "it is uncordoned"}
    return f"{name}: {', and '.join(text for key, text in parts.items() if key in change)}\n"


def _ran_and_failed(verdict: Verdict) -> bool:
    found = errors(verdict.checks.get(failures.VECTORADD, ()))
    return verdict.faulty or any(finding.code == "vectoradd-not-confirmed" for finding in found)


def _row(name: str, node: Obj | None, verdict: Verdict, template: pod.Template) -> dict[str, Any]:
    known = verdict.hardware or hardware.Hardware()
    return {
        "name": name,
        "status": verdict.status,
        "gpus": known.count,
        "model": ", ".join(known.models) or None,
        "driver": known.driver,
        "allocatable": nodes.allocatable(node) if node else None,
        "proved": verdict.proved,
        "sliced": verdict.sliced,
        "example": pod.example(template, node) if node and verdict.proved and verdict.status != judge.FAILED else None,
    }
