"""The plan's share of the conflicts: what goes from the cluster, and what from each host."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

from .._cluster.api import Api
from .._conflicts import changes, registration
from .._conflicts.decide import decide
from .._conflicts.owners import Owner
from .._conflicts.situation import VALUES_READ, Situation
from .._findings import Finding
from .._release.site import Site
from .._values.tree import get, merge, nest
from .machine import Machine


@dataclass(frozen=True)
class Conflicts:
    going: list[Owner]
    findings: list[Finding]
    step: dict[str, Any]


def plan(api: Api, site: Site, machines: Sequence[Machine], situation: Situation) -> Conflicts:
    unseen = {machine.name for machine in machines if not machine.seen}
    facts = {name: facts for name, facts in situation.facts.items() if name not in unseen}
    decision = decide(api, site.daemonsets, replace(situation, facts=facts))
    files = [owner.manifest for owner in decision.in_cluster if owner.manifest]
    hosts, board = {}, []
    for machine in machines:
        items = decision.on_hosts.get(machine.name, [])
        manifests = [path for path in files if path in machine.facts.manifests]
        if items or manifests:
            hosts[machine.host] = {"names": [item.name for item in items], "manifests": manifests}
        board += [changes.on_a_host(machine.host, item) for item in items]
        board += [changes.moved_file(machine.host, path) for path in manifests]
    board += map(changes.in_the_cluster, decision.in_cluster)
    restarts = registration.owed(site.nodes) | registration.due(api, site.daemonsets, decision)
    board += [changes.plugin_restart(restarts)] if restarts else []
    values = {key: get(situation.values, key) for key in VALUES_READ}
    on_by_default = {key: {"enabled": True} for key in ("devicePlugin", "gfd", "dcgmExporter")}
    step = {
        "changes": list(map(vars, board)),
        "cluster": [owner.title for owner in decision.in_cluster],
        "hosts": hosts,
        "plugin_restarts": sorted(restarts),
        "operator_values": merge(on_by_default, *(nest(*item) for item in values.items() if item[1] is not None)),
    }
    return Conflicts(decision.in_cluster, decision.findings, step)
