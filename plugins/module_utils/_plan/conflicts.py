"""The plan's share of the conflicts: what goes from the cluster, and what from each host."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

from .._cluster.api import Api
from .._conflicts import changes, decide
from .._conflicts.decide import Situation
from .._conflicts.owners import Owner
from .._findings import Finding, errors
from .._release.site import Site
from .._values.tree import get
from .machine import Machine


@dataclass(frozen=True)
class Conflicts:
    going: list[Owner]
    findings: list[Finding]
    step: dict[str, Any]


def plan(api: Api, site: Site, machines: Sequence[Machine], situation: Situation) -> Conflicts:
    """Hosts come first: one that fails here keeps what serves it in the cluster."""
    names, findings = {}, []
    for machine in machines:
        names[machine.name], found = decide.on_a_host(
            api, machine.name, machine.facts, situation.policy, allow_disruption=situation.consent.allows(machine.name)
        )
        findings += found
    failed = {finding.node for finding in errors(findings)}
    going, found = decide.in_the_cluster(
        api, site.daemonsets, replace(situation, replaced=set(situation.replaced) - failed)
    )
    files = [owner.manifest for owner in going if owner.manifest]
    hosts = {
        machine.host: {
            "names": names[machine.name],
            "manifests": [path for path in files if path in machine.facts.manifests],
        }
        for machine in machines
    }
    values = {
        key: {"enabled": get(situation.values, f"{key}.enabled", True)}
        for key in ("devicePlugin", "gfd", "dcgmExporter")
    }
    values["dcgmExporter"].update(
        {key: get(situation.values, f"dcgmExporter.{key}") for key in ("hostNetwork", "serviceMonitor")}
    )
    board = [
        changes.on_a_host(machine.host, item)
        for machine in machines
        for item in machine.facts.exporters
        if item.name in names[machine.name]
    ]
    board += [changes.moved_file(host, path) for host, work in hosts.items() for path in work["manifests"]]
    board += map(changes.in_the_cluster, going)
    step = {
        "changes": list(map(vars, board)),
        "cluster": [owner.title for owner in going],
        "hosts": {host: work for host, work in hosts.items() if any(work.values())},
        "operator_values": values,
    }
    return Conflicts(going, findings + found, step)
