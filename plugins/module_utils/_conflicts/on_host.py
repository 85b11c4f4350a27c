"""Whether a competitor on a host goes, or why it stays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from .._cluster.api import Api
from .._cluster.objects import Obj
from .._findings import WARNING, Finding, errors, listed
from .._model.exporter import PROCESS, STATIC_POD, Exporter
from .._programs import EXPORTER, PLUGIN, PORT
from .._values.tree import get
from . import messages, scraping
from .find import served_by_a_plugin
from .situation import Situation


@dataclass(frozen=True)
class Stakes:
    """What a removal from a host could cost.

    `gpu_pods`, by node, must not be disturbed. With `metrics_go_on`, a Prometheus will find the operator's exporter.
    """

    gpu_pods: Mapping[str, Sequence[Obj]]
    metrics_go_on: bool


def observe(api: Api, situation: Situation) -> Stakes:
    """The cluster is asked only if some host has a device plugin, or an exporter that is being scraped."""
    found = [(node, item) for node, facts in situation.facts.items() for item in facts.exporters]
    nodes = situation.consent.protected({node for node, item in found if item.program == PLUGIN})
    pods: dict[str, list[Obj]] = {}
    for pod in served_by_a_plugin(api, nodes):
        pods.setdefault(pod["spec"]["nodeName"], []).append(pod)
    # On the host's network, the operator's exporter answers at the same address.
    at_risk = any(item.scrapers for _, item in found) and not get(situation.values, "dcgmExporter.hostNetwork")
    return Stakes(pods, not at_risk or scraping.is_arranged(api, situation.values, situation.namespace))


def judge(
    node: str, family: Sequence[Exporter], situation: Situation, stakes: Stakes, *, is_kept: bool
) -> list[Finding] | None:
    """None if it goes. Otherwise what there is to say about it, which may be nothing.

    A `family` is one program: a unit and its container.
    """
    item, holds_port = family[0], any(member.holds_port for member in family)
    competes = situation.competes(item.program, holds_port=holds_port)
    is_in_the_way = holds_port and situation.needs_port_on(node)
    if competes and not is_kept:
        objection = _objection(node, family, situation, stakes)
        if objection is None:
            return None
        findings = [objection]
    else:
        is_worth_a_word = (competes or item.program == EXPORTER) and not is_in_the_way
        findings = [messages.kept(item.program, item.title)] if is_worth_a_word else []
    if is_in_the_way and not errors(findings):
        findings.insert(0, messages.port_taken(item.title))
    return [finding.on(node) for finding in findings]


def _objection(node: str, family: Sequence[Exporter], situation: Situation, stakes: Stakes) -> Finding | None:
    item = family[0]
    doubts = [doubt for member in family for doubt in member.doubts]
    others = [other for member in family for other in member.others]
    barred = situation.why_not_replaced(item.program, node)
    if barred:
        return messages.not_replaced(item.program, item.title, {node: barred})
    if doubts:
        return messages.uncertain(item.program, item.title, [*doubts, *others])
    # As in the cluster, other work stops the run beside a device plugin, and in a pod's other containers.
    if others and item.program != PLUGIN and item.kind != STATIC_POD:
        return messages.has_company(item.program, item.title, others)
    if others:
        return messages.not_alone(item.program, item.title, others)
    if item.kind == PROCESS:
        summary = f"{item.title} is a {item.program} that no unit of its own starts"
        return Finding("exporter-managed", summary, "stop it, and whatever starts it; or add it to gpu_conflicts_keep")
    if item.program == PLUGIN:
        return messages.in_use(item.title, stakes.gpu_pods[node]) if node in stakes.gpu_pods else None
    scrapers = [address for member in family for address in member.scrapers]
    return _scraped(item, scrapers) if scrapers and not stakes.metrics_go_on else None


def _scraped(item: Exporter, scrapers: Sequence[str]) -> Finding:
    return Finding(
        "exporter-kept",
        f"the {item.program} in {item.title} stays, since it is scraped and the operator's would not be",
        "set dcgmExporter.hostNetwork: true, so that the operator's answers at the same address; or have a "
        "Prometheus select dcgmExporter.serviceMonitor",
        [f"connected to port {PORT}: {listed(scrapers)}"],
        severity=WARNING,
    )
