"""Host facts, one look at the cluster and the settings make one plan. Nothing is changed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterable, Iterator, Sequence

from .._cluster import hardware, hosts, rights, workloads
from .._cluster.api import Api
from .._cluster.objects import full_name, name_of, require_namespace_name
from .._conflicts.decide import Situation
from .._core.redact import redact
from .._diagnosis.chain import NO_GPU_NODES
from .._entry import Call
from .._findings import Finding, errors, result, unreachable
from .._host.kubelet import DOCKER
from .._host.model import OPERATOR
from .._metrics.observe import monitors
from .._release import change as changes
from .._release import guards, holds
from .._release import site as sites
from .._release.change import INSTALL, UPGRADE, Change
from .._release.helm import workspace
from .._release.operands import TOOLKIT
from .._release.request import Request
from .._release.site import Site
from .._release.summary import changed_lines
from .._runtime.containerd import SERVICE
from .._runtime.service import restart_stops_containers
from .._values.problems import INVALID
from .._values.tree import Values
from . import conflicts, fit, network, olm, runtime, unseen
from .derive import derive
from .machine import Machine, faults
from .rights import needed_rights

_UNUSABLE = (INVALID, "chart-render-failed")  # With such values, nothing more can be judged.


def run(call: Call) -> dict[str, Any]:
    play = hosts.read_hosts(call.params["hosts"])
    request = Request.from_params(call.params)
    require_namespace_name(call.params["verify_namespace"] or "default")
    api = Api(call.params)
    site = sites.observe(api, call.params["namespace"])
    matches = hosts.match(play, list(site.nodes.values()))
    scope = sorted(set(matches.names.values()).intersection(site.nodes))
    machines = [_machine(site, name, host) for name, host in matches.usable.items() if host.facts or not host.ssh]
    findings = matches.findings + [finding.on(machine.name) for machine in machines for finding in faults(machine)]
    findings += [_no_facts(name, host) for name, host in matches.usable.items() if host.ssh and not host.facts]
    findings += [finding for machine in machines for finding in _expectations(machine, matches.usable[machine.name])]
    plan: dict[str, Any] = {"hosts": matches.names, "scope": scope, "nodes": list(map(_row, machines))}
    sound = _without(machines, findings)
    if site.openshift:
        findings += olm.findings(api, site, request)
        plan.update(olm.NO_STEPS)
    elif sound:
        with workspace() as helm:
            change = changes.prepare(
                api,
                helm,
                site,
                request,
                lambda chart: changes.known_to(
                    chart, derive(sound, site, chart.defaults, request.settings.values, monitors(api))
                ),
            )
            findings += guards.check(api, helm, site, request, change, scope)
        if not any(finding.code in _UNUSABLE for finding in errors(findings)):
            findings += _fit(api, site, request, change, sound)
            fitting = _without(sound, findings)
            facts = {machine.name: machine.facts for machine in machines}
            situation = Situation(
                [machine.name for machine in fitting],
                scope,
                change.effective,
                site.namespace,
                call.params["keep"],
                hosts.consent(call.params["hosts"], list(site.nodes.values()), default=request.allow_disruption),
                site.nodes,
                facts,
                hosts.keeps(call.params["hosts"], list(site.nodes.values())),
            )
            rivals = conflicts.plan(api, site, fitting, situation)
            ready = _without(fitting, rivals.findings)
            held = holds.decide(
                site.nodes.values(), {machine.name for machine in ready}, first_install=change.action == INSTALL
            )
            findings += rivals.findings + rights.missing(
                api, needed_rights(site, change, rivals.going, call.params["verify_namespace"])
            )
            plan.update(
                _steps(site, change, ready, held),
                conflicts=rivals.step,
                **network.steps(api, site, request, change, ready, call.params["verify_image"]),
            )
    elif not findings:
        findings.append(NO_GPU_NODES)
    return {**result(findings, **plan), "failed": False}


def _machine(site: Site, name: str, host: hosts.Host) -> Machine:
    node = site.nodes[name]
    return Machine(
        host.name, node, host.facts or unseen.facts_of(node, has_operator=bool(site.policy)), bool(host.facts)
    )


def _expectations(machine: Machine, host: hosts.Host) -> Iterator[Finding]:
    """The operator's driver may be about to change."""
    known = machine.hardware if machine.has_driver else replace(machine.hardware, driver=None)
    yield from (finding.on(machine.name) for finding in hardware.unexpected(known, host.expect, final=False))
    if not machine.seen:
        yield hosts.NOT_VISITED.on(machine.name)


def _without(machines: Sequence[Machine], findings: Iterable[Finding]) -> list[Machine]:
    failed = {finding.node for finding in errors(findings)}
    return [machine for machine in machines if machine.name not in failed]


def _no_facts(name: str, host: hosts.Host) -> Finding:
    missing = Finding("host-facts-missing", "the host has no facts", "run nvidia_driver_facts on it first")
    return (unreachable(host.unreachable) if host.unreachable else missing).on(name)


def _row(machine: Machine) -> dict[str, Any]:
    known = machine.hardware
    count = len(machine.facts.container_gpus) if machine.seen else known.count
    return {"name": machine.name, "gpus": count, "model": ", ".join(known.models) or None, "driver": known.driver}


def _fit(api: Api, site: Site, request: Request, change: Change, machines: Sequence[Machine]) -> Iterator[Finding]:
    values = change.effective
    yield from (finding.on(machine.name) for machine in machines for finding in fit.misfits(machine, site, values))
    yield from fit.mixed_os(machines, site, values)
    yield from _runtime_findings(api, machines, values, allow_disruption=request.allow_disruption)


def _runtime_findings(
    api: Api, machines: Sequence[Machine], values: Values, *, allow_disruption: bool
) -> Iterator[Finding]:
    for machine in machines:
        step, view = runtime.step(machine, values), machine.facts.runtime
        restarts = step.pending if step else TOOLKIT.enabled(values) and machine.facts.toolkit.source != OPERATOR
        # Docker is reloaded, not restarted.
        if restarts and machine.runtime != DOCKER and view.restart_stops_containers and not allow_disruption:
            pods = map(full_name, workloads.pods_on(api, [machine.name]))
            yield restart_stops_containers(view.unit or SERVICE, *pods).on(machine.name)


def _steps(site: Site, change: Change, ready: Sequence[Machine], held: holds.Holds) -> dict[str, Any]:
    steps = {machine.host: runtime.step(machine, change.effective) for machine in ready}
    return {
        "release": {
            "name": site.name,
            "namespace": site.namespace,
            "action": change.action,
            "version": change.chart.version,
            "changes": changed_lines(site, change) if change.action == UPGRADE else [],
        },
        "release_values": redact(change.values),
        "derived_values": change.record.derived if change.action == INSTALL else {},
        "runtime": {host: vars(step) for host, step in steps.items() if step},
        "hold": list(map(name_of, held.place)),
        "lift": list(map(name_of, held.lift)),
    }
