"""Whether a competitor on a host goes, or why it stays."""

from __future__ import annotations

from typing import Sequence

from .._cluster.objects import Obj
from .._findings import WARNING, Finding, errors, listed
from .._model.exporter import PROCESS, STATIC_POD, Exporter
from .._programs import EXPORTER, PLUGIN, PORT
from .._values.tree import get
from . import messages
from .situation import Situation


def judge(
    node: str, family: Sequence[Exporter], situation: Situation, *, is_kept: bool, gpu_pods: Sequence[Obj]
) -> list[Finding] | None:
    """None if it goes. Otherwise what there is to say about it, which may be nothing.

    A `family` is one program: a unit and its container. `gpu_pods` are those on the node that must not be disturbed.
    """
    item, holds_port = family[0], any(member.holds_port for member in family)
    competes = situation.competes(item.program, holds_port=holds_port)
    is_in_the_way = holds_port and situation.needs_port_on(node)
    if competes and not is_kept:
        objection = _objection(node, family, situation, gpu_pods)
        if objection is None:
            return None
        findings = [objection]
    else:
        is_worth_a_word = (competes or item.program == EXPORTER) and not is_in_the_way
        findings = [messages.kept(item.program, item.title)] if is_worth_a_word else []
    if is_in_the_way and not errors(findings):
        findings.insert(0, messages.port_taken(item.title))
    return [finding.on(node) for finding in findings]


def _objection(node: str, family: Sequence[Exporter], situation: Situation, gpu_pods: Sequence[Obj]) -> Finding | None:
    item = family[0]
    doubts = [doubt for member in family for doubt in member.doubts]
    others = [other for member in family for other in member.others]
    barred = situation.why_not_replaced(item.program, node)
    if barred:
        return messages.not_replaced(item.program, item.title, {node: barred})
    # As in the cluster, other work stops the run beside a device plugin, and in a pod's other containers.
    if doubts or (others and item.program != PLUGIN and item.kind != STATIC_POD):
        return messages.uncertain(item.program, item.title, [*doubts, *others])
    if others:
        return messages.not_alone(item.program, item.title, others)
    if item.kind == PROCESS:
        summary = f"{item.title} is a {item.program} that no unit of its own starts"
        return Finding("exporter-managed", summary, "stop it, and whatever starts it; or add it to gpu_conflicts_keep")
    if item.program == PLUGIN:
        return messages.in_use(item.title, gpu_pods) if gpu_pods else None
    return _scraped(item, [address for member in family for address in member.scrapers], situation)


def _scraped(item: Exporter, scrapers: Sequence[str], situation: Situation) -> Finding | None:
    """What scrapes it at the host's address would find nothing there, and nothing would scrape the operator's."""
    exporter = get(situation.values, "dcgmExporter", {})
    if not scrapers or exporter.get("hostNetwork") or get(exporter, "serviceMonitor.enabled"):
        return None
    return Finding(
        "exporter-kept",
        f"the {item.program} in {item.title} stays, since it is scraped and the operator's would not be",
        "set dcgmExporter.hostNetwork: true, so that the operator's answers at the same address; or enable "
        "dcgmExporter.serviceMonitor",
        [f"connected to port {PORT}: {listed(scrapers)}"],
        severity=WARNING,
    )
