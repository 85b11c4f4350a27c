"""Host facts, one look at the cluster and the settings make one plan. Nothing is changed."""

from __future__ import annotations

from functools import partial
from typing import Any, Iterable, Sequence

from .._cluster import hosts, rights
from .._cluster.api import Api
from .._cluster.objects import require_namespace_name
from .._conflicts.decide import Situation
from .._diagnosis.chain import NO_GPU_NODES
from .._entry import Call
from .._findings import WARNING, Finding, errors, result
from .._metrics.observe import monitors
from .._release import change as changes
from .._release import guards
from .._release import site as sites
from .._release.helm import workspace
from .._release.request import Request
from .._release.site import Site
from .._state import failures
from .._upgrade.target import require_one_version
from .._values.chart import Chart
from .._values.problems import INVALID
from .._values.tree import Values, get, merge, nest
from . import conflicts, network, objections, olm, outline, survey
from .derive import derive
from .machine import Machine
from .rights import needed_rights

_UNUSABLE = (INVALID, "chart-render-failed")  # With such values, nothing more can be judged.


def run(call: Call) -> dict[str, Any]:
    play = hosts.read_hosts(call.params["hosts"])
    request = Request.from_params(call.params)
    require_namespace_name(call.params["verify_namespace"] or "default")
    require_one_version(call.params["driver_version"], get(request.settings.values, "driver.version"))
    api = Api(call.params)
    site = sites.observe(api, call.params["namespace"])
    matches = hosts.match(play, list(site.nodes.values()))
    scope = sorted(set(matches.names.values()).intersection(site.nodes))
    machines, findings = survey.of(call, api, site, request, matches.usable)
    findings += matches.findings
    plan: dict[str, Any] = {"hosts": matches.names, "scope": scope, "nodes": list(map(_row, machines))}
    findings += [finding for name in scope for finding in failures.remembered(site.nodes[name], WARNING)]
    learnt = {item.name: failures.to_annotate(item.node, _failed_checks(item)) for item in machines if item.seen}
    plan["to_remember"] = {name: notes for name, notes in learnt.items() if any(notes.values())}
    sound = _without(machines, findings)
    if site.openshift:
        findings += olm.findings(api, site, request, call.params["driver_version"])
        plan.update(olm.NO_STEPS)
    elif sound:
        with workspace() as helm:
            change = changes.prepare(api, helm, site, request, partial(_derived, call, api, site, request, sound))
            findings += guards.check(api, helm, site, request, change, scope)
        if not any(finding.code in _UNUSABLE for finding in errors(findings)):
            consent = request.consent(site.nodes)
            findings += objections.to(api, site, change, sound, _only_failed(machines, findings), consent)
            findings += objections.driver_version(call.params["driver_version"], change, sound)
            fitting = _without(sound, findings)
            situation = Situation(
                [machine.name for machine in fitting],
                scope,
                change.effective,
                site.namespace,
                call.params["keep"],
                consent,
                site.nodes,
                {machine.name: machine.facts for machine in machines},
                hosts.keeps(call.params["hosts"], list(site.nodes.values())),
            )
            rivals = conflicts.plan(api, site, fitting, situation)
            ready = _without(fitting, rivals.findings)
            findings += rivals.findings + rights.missing(
                api, needed_rights(site, change, rivals.going, call.params["verify_namespace"])
            )
            plan["conflicts"] = rivals.step
            plan.update(network.steps(api, site, request, change, ready, matches.usable, call.params["verify_image"]))
            findings += objections.to_the_proxy(ready, plan["runtime_proxy"]["hosts"], consent)
            to_uncordon = {name for name, host in matches.usable.items() if host.verify.get("uncordon")}
            plan.update(outline.of(api, site, change, ready, plan, call.params["earlier_batch"], to_uncordon))
    elif not findings:
        findings.append(NO_GPU_NODES)
    return {**result(findings, **plan), "failed": False}


def _derived(call: Call, api: Api, site: Site, request: Request, machines: Sequence[Machine], chart: Chart) -> Values:
    if call.params["earlier_batch"]:
        return dict(call.params["earlier_batch"]["derived_values"])
    values = derive(machines, site, chart.defaults, request.settings.values, monitors(api))
    asked = call.params["driver_version"]
    return changes.known_to(chart, merge(values, nest("driver.version", asked) if asked else {}))


def _failed_checks(machine: Machine) -> dict[str, list[Finding]]:
    return {check: found for check, found in failures.of_host(machine.facts).items() if errors(found)}


def _without(machines: Sequence[Machine], findings: Iterable[Finding]) -> list[Machine]:
    failed = {finding.node for finding in errors(findings)}
    return [machine for machine in machines if machine.name not in failed]


def _only_failed(machines: Sequence[Machine], findings: Iterable[Finding]) -> list[Machine]:
    failed = {finding.node for finding in errors(findings)}
    return [machine for machine in machines if machine.name in failed]


def _row(machine: Machine) -> dict[str, Any]:
    known = machine.hardware
    count = len(machine.facts.container_gpus) if machine.seen else known.count
    return {"name": machine.name, "gpus": count, "model": ", ".join(known.models) or None, "driver": known.driver}
