"""Verify nodes, hold them to what is expected, and keep their records."""

from __future__ import annotations

from dataclasses import replace
from http import HTTPStatus
from typing import Any, Mapping

from .._cluster import hardware, hosts, nodes, proof
from .._cluster.api import Api, ApiError, each
from .._cluster.objects import Obj, name_of, search
from .._cluster.resources import NAMESPACES, NODES, POLICIES, PRIORITY_CLASSES, RUNTIME_CLASSES, Query
from .._diagnosis.chain import NO_GPU_NODES
from .._entry import Call
from .._findings import ERROR, WARNING, Finding, StopError, errors, result
from .._release.mirror import Mirror
from . import history, judge, pod
from .fleet import Fleet
from .judge import Verdict


def run(call: Call) -> dict[str, Any]:
    params = call.params
    play = hosts.read_hosts(params["hosts"] or ())
    mirror = Mirror.from_option(params["mirror"])
    api = Api(params)
    listed, template = api.list(Query(NODES)), _template(api, params, mirror)
    matches = hosts.match(play, listed)
    if params["hosts"] is not None:
        names = list(matches.usable)
    elif params["nodes"] is not None:
        names = list(dict.fromkeys(params["nodes"]))
    else:
        names = [name_of(node) for node in listed if nodes.has_gpu(node)]
    if not names and not matches.findings:
        raise StopError(NO_GPU_NODES)
    fleet = Fleet(api, template, listed, {name: host.facts for name, host in matches.usable.items()}, call.progress)
    verdicts = {
        name: Verdict(judge.UNKNOWN) if name in fleet.nodes else judge.failed(nodes.not_found(name)) for name in names
    }
    changes: dict[str, Obj] = {}
    if not call.check_mode:
        verdicts = fleet.verify(names)
        if params["test"]:
            verdicts.update(fleet.test({**params["test"], "image": mirror.image(params["test"]["image"])}, verdicts))
        for name in filter(fleet.nodes.__contains__, names):
            expect = matches.usable[name].expect if name in matches.usable else None
            verdicts[name], record = _conclude(fleet, name, verdicts[name], expect or params["expect"])
            changes[name] = _change(
                fleet.nodes[name], record, params["uncordon"] and verdicts[name].status == judge.PASSED
            )
    changes = {name: change for name, change in changes.items() if change}
    refusals = dict(zip(changes, each(lambda name: _write(api, fleet.nodes[name], changes[name]), changes)))
    written = [name for name in changes if not refusals[name]]
    findings = [finding.on(name) for name in names for finding in (*verdicts[name].findings, *refusals.get(name, ()))]
    findings += [hosts.NOT_VISITED.on(name) for name, host in matches.usable.items() if not host.ssh]
    return result(
        [*matches.findings, *findings],
        changed=bool(written),
        diff=[{"prepared": "".join(_described(name, changes[name]) for name in written)}] * bool(written),
        nodes=[_row(name, fleet.nodes.get(name), verdicts[name], template) for name in names],
        hosts=matches.names,
        suspects=[
            host.name
            for name, host in matches.usable.items()
            if host.ssh and _ran_and_failed(verdicts[name]) and name not in fleet.in_use
        ],
    )


def _template(api: Api, params: Mapping[str, Any], mirror: Mirror) -> pod.Template:
    policies, classes, priorities = each(
        lambda kind: _if_allowed(api, Query(kind)), (POLICIES, RUNTIME_CLASSES, PRIORITY_CLASSES)
    )
    policy = policies[0] if policies else None
    namespace = params["namespace"] or search("status.namespace", policy) or "default"
    return pod.Template(
        namespace,
        mirror.image(params["image"]),
        params["command"] or (),
        [*params["image_pull_secrets"], *mirror.pull_secrets],
        params["timeout"],
        policy,
        classes,
        pod.lowest_priority(priorities),
        pod.user_in(next(iter(_if_allowed(api, Query(NAMESPACES, fields=f"metadata.name={namespace}"))), None)),
        params["every_slice"],
    )


def _if_allowed(api: Api, query: Query) -> list[Obj]:
    try:
        return api.list(query)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN or query.resource in (POLICIES, RUNTIME_CLASSES):
            raise
        return []


def _conclude(
    fleet: Fleet, name: str, verdict: Verdict, expect: Mapping[str, Any] | None
) -> tuple[Verdict, proof.Proof]:
    node, known = fleet.nodes[name], verdict.hardware or fleet.hardware(name)
    if verdict.status == judge.BUSY and not verdict.sliced:
        known = replace(known, count=known.count or nodes.allocatable(node))
    old = proof.read(node)
    wrong = [
        *hardware.unexpected(known, expect, final=verdict.status != judge.FAILED),
        *history.shrunk(old, known, (expect or {}).get("count")),
    ]
    verdict = replace(verdict, status=judge.FAILED if wrong else verdict.status, hardware=known)
    record = history.next_record(old, verdict, known, in_use=name in fleet.in_use)
    return replace(verdict, findings=[*verdict.findings, *wrong, *history.busy(record, verdict, known)]), record


def _change(node: Obj, record: proof.Proof, uncordon: bool) -> Obj:
    change: Obj = {"spec": {"unschedulable": None}} if uncordon and nodes.is_cordoned(node) else {}
    return change if record == proof.read(node) else {**change, **record.as_patch()}


def _write(api: Api, node: Obj, change: Obj) -> list[Finding]:
    try:
        api.patch(NODES, node, change)
    except ApiError as error:
        fix = "grant patch on nodes; without its record, a busy node cannot be told from one that never passed"
        severity = ERROR if "spec" in change else WARNING
        return [Finding("node-not-updated", "cannot write to the Node", fix, [error.message], severity=severity)]
    return []


def _described(name: str, change: Obj) -> str:
    parts = {"metadata": "its record is written", "spec": "it is uncordoned"}
    return f"{name}: {', and '.join(text for key, text in parts.items() if key in change)}\n"


def _ran_and_failed(verdict: Verdict) -> bool:
    return verdict.faulty or any(finding.code == "vectoradd-not-confirmed" for finding in errors(verdict.findings))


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
