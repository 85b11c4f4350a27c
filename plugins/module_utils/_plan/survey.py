"""Pair each host of the run with its Node, and look from a pod where there is no SSH."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping

from .._cluster import hardware, hosts
from .._cluster.api import Api
from .._entry import Call
from .._findings import Finding, errors, unreachable
from .._release.request import Request
from .._release.site import Site
from . import look, starting, unseen
from .machine import Machine, faults


def of(
    call: Call, api: Api, site: Site, request: Request, usable: Mapping[str, hosts.Host]
) -> tuple[list[Machine], list[Finding]]:
    """Each host with its Node, and what is wrong with it whatever the values are."""
    machines = {name: _machine(site, name, host) for name, host in usable.items() if host.facts or not host.ssh}
    findings = [_no_facts(name, host) for name, host in usable.items() if host.ssh and not host.facts]
    installs = not site.openshift and (site.release or not site.policy)
    turns_on = starting.is_turned_on(site, request.settings.values)
    unknown = [
        machine
        for machine in machines.values()
        if installs
        and not machine.seen
        and (turns_on or starting.is_new(machine, site))
        and not errors(faults(machine))
    ]
    if unknown and call.check_mode:
        findings += [look.NOT_IN_CHECK_MODE.on(machine.name) for machine in unknown]
    elif unknown:
        verify = {
            name: {**host.verify, "image": host.verify.get("image") or call.params["verify_image"]}
            for name, host in usable.items()
        }
        seen, refusals = look.at(api, site, unknown, verify, request.mirror, call)
        machines.update({machine.name: machine for machine in seen})
        findings += refusals
    findings += [finding.on(name) for name, machine in machines.items() for finding in faults(machine)]
    findings += [finding for name, machine in machines.items() for finding in _expectations(machine, usable[name])]
    return list(machines.values()), findings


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


def _no_facts(name: str, host: hosts.Host) -> Finding:
    missing = Finding("host-facts-missing", "the host has no facts", "run nvidia_driver_facts on it first")
    return (unreachable(host.unreachable) if host.unreachable else missing).on(name)
