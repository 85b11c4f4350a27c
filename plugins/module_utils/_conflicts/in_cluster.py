"""Whether a competitor in the cluster goes, or why it stays."""

from __future__ import annotations

import json
from collections import Counter
from typing import Iterator, Sequence

from .._cluster.api import Api
from .._cluster.objects import Obj, labels_of, name_of, namespace_of, selects
from .._findings import WARNING, Finding, errors, listed
from .._programs import DCGM, EXPORTER, PLUGIN, by_name
from . import keep, messages, scraping
from .find import Workload, served_by_a_plugin
from .owners import Owner
from .situation import Situation

# What the chart of an exporter or a plugin brings along.
_COMPANIONS = {
    *("ConfigMap", "Secret", "Service", "ServiceAccount", "ServiceMonitor", "PodMonitor", "NetworkPolicy"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
}
_SERVER_LABELS = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}


def judge(api: Api, owner: Owner, situation: Situation) -> list[Finding] | None:
    """None if it goes. Otherwise what there is to say about it, which may be nothing."""
    due = [item for item in owner.workloads if situation.competes(item.program, holds_port=item.holds_port)]
    is_kept = keep.protects(keep.for_cluster(situation), owner.names)
    if due and not is_kept and not owner.nodes.isdisjoint(situation.scope):
        objection = next(_objections(api, owner, situation, due), None)
        if objection is None:
            return None
        findings = [objection]
    else:
        reported = [item for item in owner.workloads if item in due or item.program == EXPORTER]
        findings = [messages.kept(item.program, owner.title) for item in reported[:1]]
    if errors(findings):
        return findings
    on_the_port = [
        messages.port_taken(item.title).on(node)
        for item in owner.workloads
        if item.holds_port
        for node in sorted(item.nodes.intersection(situation.replaced))
        if situation.needs_port_on(node)
    ]
    return on_the_port + ([] if on_the_port and is_kept else findings)


def _objections(api: Api, owner: Owner, situation: Situation, due: Sequence[Workload]) -> Iterator[Finding]:
    """First the reasons to leave it alone, since the run can then go on; then those that stop the run."""
    title, first = owner.title, due[0]
    what = f"the {first.program} in {title}"
    for item in due:
        if item.doubts:
            yield messages.uncertain(item.program, title, [*item.doubts, *item.other_work])
        # Two device plugins take the GPUs from each other, so one with other work stops the run, further down.
        if item.other_work and item.program != PLUGIN:
            yield messages.has_company(item.program, title, item.other_work)
    barred = {node: situation.why_not_replaced(item.program, node) for item in due for node in item.nodes}
    if any(barred.values()):
        yield messages.not_replaced(first.program, title, {node: why for node, why in barred.items() if why})
    if owner.manager:
        yield Finding(
            "exporter-managed",
            f"{what} is managed by {owner.manager}, which would put it back",
            f"{owner.change}; or add {name_of(first.item)} to gpu_conflicts_keep",
        )
    if first.is_static:
        fix = "put its host in the play, or move its file out of the kubelet's staticPodPath"
        yield Finding("exporter-kept", f"{what} is a static pod, which only its host can remove", fix, severity=WARNING)
    others = [other for item in owner.workloads for other in (*item.strangers, *item.other_work)]
    others += _rest_of_release(owner, due)
    if others:
        yield messages.not_alone(first.program, title, others)
    if owner.addon:
        yield from _manifest(owner, situation, first.program)
    yield from _reach(owner, situation, first.program)
    plugin_nodes = {node for item in due if item.program == PLUGIN for node in item.nodes}
    pods = served_by_a_plugin(api, situation.consent.protected(plugin_nodes))
    if pods:
        yield messages.in_use(title, pods)
    for item in (item for item in due if item.program == DCGM):
        gap = scraping.gap(
            scraping.observe(api, namespace_of(item.item)), item, title, situation.values, situation.namespace
        )
        yield from [gap] if gap else []


def _rest_of_release(owner: Owner, due: Sequence[Workload]) -> Iterator[str]:
    if not owner.release:
        return
    titles = {item.title for item in due}
    is_its_own_chart = by_name(owner.release.chart.metadata.get("name", "")).certain
    for item in owner.release.objects:
        title = f"{item['kind']} {namespace_of(item) or owner.release.namespace}/{name_of(item)}"
        is_companion = item["kind"] in _COMPANIONS and (is_its_own_chart or _serves(item, due, owner.release.objects))
        if title not in titles and not is_companion:
            yield title


def _serves(item: Obj, workloads: Sequence[Workload], release: Sequence[Obj]) -> bool:
    """Someone's own chart may also hold settings, credentials and Services for other things."""
    if item["kind"] == "Service":
        selector = item["spec"].get("selector")
        return any(selects(selector and {"matchLabels": selector}, labels_of(one.template)) for one in workloads)
    if item["kind"] in ("ConfigMap", "Secret", "ServiceAccount"):
        users = [*(one.template["spec"] for one in workloads), *(other.get("rules") for other in release)]
        return json.dumps(name_of(item)) in json.dumps(users)
    return True


def _manifest(owner: Owner, situation: Situation, program: str) -> Iterator[Finding]:
    """A file that is left on any server is applied again when that starts."""
    servers = [name for name, node in situation.nodes.items() if _SERVER_LABELS & labels_of(node).keys()]
    unreached = [name for name in servers if name not in situation.facts or name not in situation.replaced]
    if unreached or not servers:
        name = name_of(owner.addon or {"metadata": {}})
        summary = f"the {program} in {owner.title} is applied by the servers, and not all of them are in this run"
        fix = f"add `disable: [{name}]` to config.yaml on every server, and restart them one at a time"
        yield Finding("exporter-managed", summary, fix, [f"not in this run: {listed(unreached)}"] if unreached else [])
    own = Counter(["HelmChart"] if owner.helm_chart else [item.resource.kind for item in owner.workloads])
    for server in servers:
        more = (
            Counter(
                kind
                for kind in situation.facts[server].manifests.get(owner.manifest, ())
                if kind not in {*_COMPANIONS, "Namespace"}
            )
            - own
        )
        if more:
            yield messages.not_alone(program, owner.title, [f"on {server}, another {kind}" for kind in more])


def _reach(owner: Owner, situation: Situation, program: str) -> Iterator[Finding]:
    outside = situation.consent.protected(owner.nodes.difference(situation.scope))
    failed = owner.nodes.intersection(situation.scope).difference(situation.replaced)
    if outside:
        yield Finding(
            "change-beyond-limit",
            f"removing the {program} in {owner.title} reaches nodes outside this run: {listed(outside)}",
            f"run on all GPU nodes; or {messages.ALLOW}, which leaves them without it until they are brought up",
            [f"- {owner.title}"],
        )
    if failed:
        yield messages.not_replaced(program, owner.title, dict.fromkeys(failed, "it has failed, or is not Ready"))
