"""Which competitors go, on the hosts and in the cluster, and why the others stay."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterator, Sequence

from .._cluster.api import Api
from .._cluster.objects import Obj, full_name
from .._findings import Finding, errors
from .._model.exporter import POD, STATIC_POD, Exporter, family
from .._programs import PLUGIN
from . import find, in_cluster, keep, on_host, owners, reach
from .find import Workload
from .keep import Candidate
from .owners import Owner
from .situation import Situation

__all__ = ["Decision", "Situation", "decide"]


@dataclass
class Decision:
    """`on_hosts`, by Node, and `in_cluster` are to be removed. `staying` are the workloads that are not."""

    on_hosts: dict[str, list[Exporter]] = field(default_factory=dict)
    in_cluster: list[Owner] = field(default_factory=list)
    staying: list[Workload] = field(default_factory=list)
    host_findings: list[Finding] = field(default_factory=list)
    cluster_findings: list[Finding] = field(default_factory=list)
    keep_findings: list[Finding] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return [*self.keep_findings, *self.host_findings, *self.cluster_findings]

    @property
    def nodes_losing_a_plugin(self) -> set[str]:
        workloads = (item for owner in self.in_cluster for item in owner.workloads if item.program == PLUGIN)
        hosts = {node for node, items in self.on_hosts.items() if any(item.program == PLUGIN for item in items)}
        return hosts.union(*(item.nodes for item in workloads))


def decide(api: Api, daemonsets: list[Obj], situation: Situation) -> Decision:
    """Hosts come first: one that fails here keeps what serves it in the cluster."""
    situation = replace(situation, scope=set(situation.scope), replaced=set(situation.replaced))
    workloads = list(_with_reach(find.observe(api, daemonsets, situation.scope), situation))
    decision = Decision()
    _decide_on_hosts(api, workloads, situation, decision)
    # A static pod is its host's business, where that is known.
    static = [item for item in workloads if item.is_static and item.item["spec"]["nodeName"] in situation.facts]
    found = owners.group(api, [item for item in workloads if item not in static])
    failed = {finding.node for finding in errors(decision.host_findings)}
    verdicts = _judge_cluster(api, found, situation, failed)
    for owner, findings in zip(found, verdicts):
        decision.candidates.append(Candidate(owner.title, owner.names, None, is_removed=findings is None))
        decision.cluster_findings += findings or []
        decision.in_cluster += [owner] if findings is None else []
        decision.staying += [] if findings is None else owner.workloads
    decision.keep_findings += keep.unmatched(situation, decision.candidates)
    failed = {finding.node for finding in errors(decision.findings)}
    decision.on_hosts = {node: items for node, items in decision.on_hosts.items() if node not in failed}
    decision.staying += [item for item in static if _stays_on_its_host(item, situation, decision)]
    return decision


def _with_reach(workloads: Sequence[Workload], situation: Situation) -> Iterator[Workload]:
    on_the_port = {item.name for facts in situation.facts.values() for item in facts.exporters if item.kind == POD}
    for item in workloads:
        seen = not on_the_port.isdisjoint(map(full_name, item.pods))
        yield replace(item, nodes=reach.of(item, situation), seen_on_port=seen)


def _decide_on_hosts(api: Api, workloads: Sequence[Workload], situation: Situation, decision: Decision) -> None:
    known_pods = {full_name(pod) for item in workloads for pod in item.pods}
    mirrors = [item for item in workloads if item.is_static]
    stakes = on_host.observe(api, situation)
    for node, facts in situation.facts.items():
        found = [item for item in facts.exporters if not (item.kind == POD and item.name in known_pods)]
        for item in found:
            members = family(item, found)
            names = {name for member in members for name in keep.on_a_host(member)}
            # The cluster has another name for a static pod, and any host may use that one.
            aliases = {name for pod in mirrors if _is_mirror(pod, node, item) for name in Owner([pod]).names}
            is_kept = keep.protects(keep.for_node(situation, node), names) or bool(
                aliases and keep.protects(keep.for_cluster(situation), aliases)
            )
            findings: list[Finding] | None = []
            if node in situation.replaced:
                findings = on_host.judge(node, members, situation, stakes, is_kept=is_kept)
            decision.candidates.append(Candidate(item.title, names | aliases, node, is_removed=findings is None))
            if findings is None:
                decision.on_hosts.setdefault(node, []).append(item)
            elif item is members[0]:
                decision.host_findings += findings


def _judge_cluster(
    api: Api, found: Sequence[Owner], situation: Situation, failed: set[str | None]
) -> list[list[Finding] | None]:
    """What stays on the port fails its node. The operator does not come there, so the others are judged again."""

    def judge(owner: Owner) -> list[Finding] | None:
        return in_cluster.judge(api, owner, replace(situation, replaced=set(situation.replaced) - failed))

    verdicts = list(map(judge, found))
    blocked = {finding.node for findings in verdicts for finding in errors(findings or ()) if finding.node}
    failed = failed | blocked
    return [judge(owner) if blocked and findings is None else findings for owner, findings in zip(found, verdicts)]


def _is_mirror(pod: Workload, node: str, item: Exporter) -> bool:
    return (item.kind, item.program, node) == (STATIC_POD, pod.program, pod.item["spec"]["nodeName"])


def _stays_on_its_host(pod: Workload, situation: Situation, decision: Decision) -> bool:
    node = pod.item["spec"]["nodeName"]
    removed = decision.on_hosts.get(node, [])
    return any(_is_mirror(pod, node, item) and item not in removed for item in situation.facts[node].exporters)
