"""Which competitors go, and why the others stay."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Collection, Iterator, Mapping

from .._cluster.api import Api
from .._cluster.nodes import has_gpu
from .._cluster.objects import Obj, full_name, labels_of, name_of, namespace_of
from .._cluster.workloads import gpu_pods_on
from .._findings import WARNING, Finding, listed
from .._host.model import HostFacts
from .._model.consent import Consent
from .._model.exporter import CONTAINER, PROCESS, UNIT
from .._programs import BLOCK, DCGM, IGNORE, PLUGIN, REMOVE, Policy, left_alone
from .._values.tree import Values
from . import find, owners, scraping
from .owners import Owner

# What the chart of an exporter or a plugin brings along.
_COMPANIONS = {
    *("ConfigMap", "Secret", "Service", "ServiceAccount", "ServiceMonitor", "PodMonitor", "NetworkPolicy"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
}
_SERVER_LABELS = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
_ALLOW = "set gpu_allow_disruption: true"


@dataclass(frozen=True)
class Situation:
    """`replaced` are the nodes where the operator's programs will run, and `scope` all of this run.

    `values` and `namespace` are the operator's. `facts` are by Node, where there are any.
    """

    replaced: Collection[str]
    scope: Collection[str]
    values: Values
    namespace: str
    keep: list[str]
    consent: Consent
    nodes: Mapping[str, Obj]
    facts: Mapping[str, HostFacts]
    keep_by_node: Mapping[str, list[str]]

    @property
    def policy(self) -> Policy:
        return Policy.from_values(self.values, self.keep)


def in_the_cluster(api: Api, daemonsets: list[Obj], situation: Situation) -> tuple[list[Owner], list[Finding]]:
    going, findings = [], []
    # A static pod is its host's business, where that is known.
    workloads = [
        item
        for item in find.observe(api, daemonsets, situation.scope)
        if not (item.is_static and item.item["spec"]["nodeName"] in situation.facts)
    ]
    for owner in owners.group(api, workloads):
        fates = {
            item.title: situation.policy.fate(item.program, owner.names, holds_port=item.holds_port)
            for item in owner.workloads
        }
        elsewhere = owner.nodes and owner.nodes.isdisjoint(situation.scope)
        if REMOVE in fates.values() and not elsewhere:
            objection = next(
                _objections(api, owner, situation, {title for title, fate in fates.items() if fate == REMOVE}), None
            )
            findings += [objection] if objection else []
            going += [] if objection else [owner]
            continue
        for item in (item for item in owner.workloads if fates[item.title] != IGNORE):
            if fates[item.title] == BLOCK:
                findings += [
                    left_alone(BLOCK, item.program, item.title).on(node)
                    for node in item.nodes
                    if node in situation.replaced
                ]
            else:
                findings.append(left_alone("", item.program, owner.title))
    return going, findings


def on_a_host(
    api: Api, node: str, facts: HostFacts, policy: Policy, *, allow_disruption: bool
) -> tuple[list[str], list[Finding]]:
    going, findings = [], []
    for item in facts.exporters:
        # A container is kept with the unit that starts it.
        family = [
            other.name
            for other in facts.exporters
            if other is item or (item.kind, other.kind, other.program) == (CONTAINER, UNIT, item.program)
        ]
        fate = policy.fate(
            item.program, [*family, *(name.rpartition(".")[0] for name in family)], holds_port=item.holds_port
        )
        pods = gpu_pods_on(api, [node]) if fate == REMOVE and item.program == PLUGIN and not allow_disruption else []
        if fate == REMOVE and item.kind == PROCESS:
            summary = f"{item.title} is a {item.program} that no unit of its own starts"
            findings.append(
                Finding("exporter-managed", summary, "stop it, and whatever starts it; or add it to gpu_conflicts_keep")
            )
        elif fate == REMOVE and (item.others or pods):
            findings.append(_in_use(item.title, pods) if pods else _not_alone(item.title, item.program, item.others))
        elif fate == REMOVE:
            going.append(item.name)
        elif fate != IGNORE:
            findings.append(left_alone(fate, item.program, item.title))
    return going, [finding.on(node) for finding in findings]


def _objections(api: Api, owner: Owner, situation: Situation, due: Collection[str]) -> Iterator[Finding]:
    title, first = owner.title, next(item for item in owner.workloads if item.title in due)
    what = f"the {first.program} in {title}"
    if owner.manager:
        yield Finding(
            "exporter-managed",
            f"{what} is managed by {owner.manager}, which would put it back",
            f"{owner.change}; or add {name_of(first.item)} to gpu_conflicts_keep",
        )
    if first.is_static:
        fix = "put its host in the play, or move its file out of the kubelet's staticPodPath"
        yield Finding("exporter-kept", f"{what} is a static pod, which only its host can remove", fix, severity=WARNING)
    others = [f"container image {image}" for item in owner.workloads for image in item.strangers]
    namespace = owner.release.namespace if owner.release else ""
    held = (
        [(item["kind"], f"{namespace_of(item) or namespace}/{name_of(item)}") for item in owner.release.objects]
        if owner.release
        else []
    )
    others += [f"{kind} {name}" for kind, name in held if kind not in _COMPANIONS and f"{kind} {name}" not in due]
    if others:
        yield _not_alone(title, first.program, others)
    if owner.addon:
        yield from _manifest(owner, situation, first.program)
    yield from _reach(owner, situation, what)
    pods = (
        gpu_pods_on(api, situation.consent.protected(owner.nodes))
        if any(item.program == PLUGIN for item in owner.workloads)
        else []
    )
    if pods:
        yield _in_use(title, pods)
    for item in (item for item in owner.workloads if item.program == DCGM):
        gap = scraping.gap(
            scraping.observe(api, namespace_of(item.item)), item, title, situation.values, situation.namespace
        )
        yield from [gap] if gap else []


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
            yield _not_alone(owner.title, program, [f"on {server}, another {kind}" for kind in more])


def _reach(owner: Owner, situation: Situation, what: str) -> Iterator[Finding]:
    # A plugin's pod is Ready on nodes with no GPU too.
    idle = (
        {name for name, node in situation.nodes.items() if not has_gpu(node)}
        if all(item.program != DCGM for item in owner.workloads)
        else ()
    )
    outside = situation.consent.protected(owner.nodes.difference(situation.scope, idle))
    failed = owner.nodes.intersection(situation.scope).difference(situation.replaced)
    if outside:
        fix = f"run on all GPU nodes; or {_ALLOW}, which leaves them without it until they are brought up"
        yield Finding(
            "change-beyond-limit",
            f"removing {what} reaches nodes outside this run: {listed(outside)}",
            fix,
            [f"- {owner.title}"],
        )
    if failed:
        summary = f"{what} stays, since the operator's will not run on {listed(failed)}"
        yield Finding("exporter-kept", summary, "repair those nodes and run again", severity=WARNING)


def _not_alone(title: str, program: str, others: list[str]) -> Finding:
    fix = f"turn the {program} off there; or add its name to gpu_conflicts_keep"
    return Finding("exporter-not-alone", f"{title} holds more than the {program}", fix, others)


def _in_use(title: str, pods: list[Obj]) -> Finding:
    fix = (
        f"wait for these pods to end; or {_ALLOW}: they run on, but no new GPU pod starts until the operator's "
        "plugin does"
    )
    return Finding(
        "change-interrupts-work",
        f"the device plugin in {title} serves running pods",
        fix,
        [f"pod {full_name(pod)}" for pod in pods],
    )
