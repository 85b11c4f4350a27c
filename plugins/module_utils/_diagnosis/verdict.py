"""A whole snapshot as findings: root causes first, with their symptoms folded in."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Collection, Iterator

from .._cluster import nodes
from .._cluster.objects import Obj, is_ready, name_of
from .._findings import ALSO, ERROR, WARNING, Finding, errors
from .._health import counters
from .._release.operands import TOOLKIT
from .._state import failures
from . import chain, daemonsets, pods
from .layers import driver, helm, host, monitoring, operator, plugin, runtime
from .snapshot import Snapshot, Standing

_STUCK_SECONDS = 30 * 60  # The operator itself gives a driver 20 minutes.


def diagnose(snapshot: Snapshot, only: Collection[str] | None = None) -> list[Finding]:
    """`only` are the nodes to look at, or None for all."""
    names = [name for name in gpu_nodes(snapshot) if only is None or name in only]
    findings = [finding for name in names for finding in _on_node(snapshot, snapshot.nodes[name])]
    if not snapshot.knows("Node"):
        findings += _from_pods(snapshot, snapshot.operands)
    elif not gpu_nodes(snapshot):
        findings += _why_no_gpu_nodes(snapshot)
    elif not errors(findings):  # Its own pods can be down while all nodes serve.
        findings += _from_pods(snapshot, snapshot.services)
    findings += [finding for name in names for finding in of_hardware(snapshot, name)]
    if gpu_nodes(snapshot) and only is None:
        findings += _unseen_by_nfd(snapshot)
    findings += [finding for layer in (operator, helm, monitoring) for finding in layer.in_cluster(snapshot)]
    if snapshot.unread:
        fix = "grant get and list on them, for a full diagnosis"
        findings.append(
            Finding(
                "diagnosis-partial",
                "some things could not be read, so a cause may be missing",
                fix,
                sorted(snapshot.unread),
                severity=WARNING,
            )
        )
    return sorted(dict.fromkeys(map(_hashable, findings)), key=lambda finding: finding.code != "operator-stopped")


def gpu_nodes(snapshot: Snapshot) -> list[str]:
    known = {name for name, facts in snapshot.hosts.items() if facts.gpus}
    return [
        name
        for name, node in snapshot.nodes.items()
        if nodes.has_gpu(node) or name in known or failures.remembered(node)
    ]


def of_hardware(snapshot: Snapshot, name: str) -> list[Finding]:
    """The health of a node's GPUs, and the checks that it has failed. These explain no other fault, so hide none."""
    facts, node = snapshot.hosts.get(name), snapshot.nodes.get(name)
    seen = failures.of_host(facts) if facts else {}
    now = [finding.on(name) for found in seen.values() for finding in found if finding.code in counters.CODES]
    return [
        *now,
        *(failures.remembered(node, besides=[check for check in seen if errors(seen[check])]) if node else ()),
    ]


def _on_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    """From the bottom up. Errors above the first broken layer are its symptoms."""
    name = name_of(node)
    below = [list(rule(snapshot, node)) for rule in (host.on_node, runtime.on_node, driver.for_another_os)]
    above = [list(layer.on_node(snapshot, node)) for layer in (driver, operator, plugin)]
    held = nodes.operands_off(node)
    standing = Standing() if held else _standing(snapshot, node)
    if not standing.waiting:  # So the operator's driver is not just half way up.
        below[0] = [
            replace(item, severity=ERROR) if item.code == "driver-broken" and not held else item for item in below[0]
        ]
    layers = [*below, [runtime.explained(snapshot, node, standing.cause)] if standing.cause else [], *above]
    causes = next(filter(None, map(errors, layers)), []) or _unfinished(snapshot, node, standing)
    if causes:
        causes[0] = replace(causes[0], evidence=[*causes[0].evidence, *_symptoms(snapshot, name, standing)])
    notes = (finding for findings in layers for finding in findings if finding.severity != ERROR)
    return (finding.on(name) for finding in (*causes, *notes))


def _standing(snapshot: Snapshot, node: Obj) -> Standing:
    name = name_of(node)
    on_chain = snapshot.policy and snapshot.knows("DaemonSet") and snapshot.knows("Pod")
    if on_chain:
        standing = chain.standing(snapshot, name)
    else:
        down = nodes.not_ready(node)
        standing = (
            Standing("the node to be Ready", cause=down)
            if down
            else Standing("" if nodes.allocatable(node) else "a device plugin to advertise the GPUs")
        )
    if standing.cause and standing.cause.code.startswith("runtime-not-"):  # A toolkit is ready between its crashes.
        toolkits = daemonsets.selected_by(snapshot, node, TOOLKIT.label)
        return next(filter(None, (pods.looping(snapshot, pod) for pod in toolkits)), standing)
    if standing.cause or not standing.waiting:
        return standing
    mine = snapshot.operands_on(name)
    if not (mine or snapshot.policy) and snapshot.knows("Pod") and snapshot.knows("ClusterPolicy"):
        fix = "bring the node up with gpuops.bringup.site; a standalone plugin may lack a toleration"
        return Standing(standing.waiting, cause=Finding("plugin-missing", "no device plugin runs on the node", fix))
    found = None if on_chain else next(_troubles(snapshot, mine), None)
    return found or chain.lingering(snapshot, node) or standing


def _unfinished(snapshot: Snapshot, node: Obj, standing: Standing) -> list[Finding]:
    if not standing.waiting:
        return []
    waiting = [
        pod
        for pod in snapshot.operands_on(name_of(node))
        if not is_ready(pod) and pod["status"].get("phase") != "Succeeded"
    ]
    first = [*waiting, *snapshot.plugins_on(name_of(node)), snapshot.policy or node][0]
    if snapshot.age(first) < _STUCK_SECONDS:
        return [
            Finding(
                "node-in-progress",
                f"nothing has failed; it is waiting for {standing.waiting}",
                "look again in a few minutes",
                standing.evidence,
                severity=WARNING,
            )
        ]
    fix = "no rule knows why; read the log of the pod named, and delete the pod if it has merely stalled"
    return [
        Finding(
            "unexplained-failure",
            f"for over 30 minutes it has been waiting for {standing.waiting}",
            fix,
            [*standing.evidence, *(pods.complaints(snapshot, first) if waiting else ())],
        )
    ]


def _symptoms(snapshot: Snapshot, name: str, standing: Standing) -> list[str]:
    quoted = " ".join(standing.cause.evidence if standing.cause else standing.evidence)
    stopped = [
        pod
        for pod in snapshot.operands_on(name)
        if not is_ready(pod) and name_of(pod) not in quoted and pod["status"].get("phase") != "Succeeded"
    ]
    counts = Counter(map(pods.shown_as, stopped))
    return [f"{ALSO}{count} pod{'s' * (count > 1)} waiting in {state}" for state, count in counts.items()]


def _why_no_gpu_nodes(snapshot: Snapshot) -> Iterator[Finding]:
    yield from _from_pods(snapshot, snapshot.operands)
    for node in snapshot.nodes.values():
        standing = chain.nfd_standing(snapshot, node) if nodes.has_gpu(node) is None else None
        if standing and standing.cause and standing.cause.code == "node-taint-not-tolerated":
            yield replace(standing.cause, severity=WARNING)
        stalled = chain.lingering(snapshot, node)
        if stalled and stalled.cause:
            yield stalled.cause.on(name_of(node))
    yield chain.NO_GPU_NODES


def _unseen_by_nfd(snapshot: Snapshot) -> Iterator[Finding]:
    """Such a node may have GPUs too, and nothing else would tell."""
    for name in sorted(set(snapshot.nodes).difference(gpu_nodes(snapshot))):
        workers = chain.nfd_pods(snapshot, name) if nodes.has_gpu(snapshot.nodes[name]) is None else ()
        for found in (pods.trouble(snapshot, pod) or pods.lingering(snapshot, pod) for pod in workers):
            if found and found.cause:
                yield replace(found.cause, node=name, severity=WARNING)


def _from_pods(snapshot: Snapshot, candidates: list[Obj]) -> Iterator[Finding]:
    """With no chain to follow, the first fault on each node."""
    by_node: dict[str, list[Obj]] = {}
    for pod in candidates:
        by_node.setdefault(pod["spec"].get("nodeName", ""), []).append(pod)
    for name, mine in by_node.items():
        found = next(_troubles(snapshot, mine), None)
        if found and found.cause:
            yield replace(found.cause, node=name or None)


def _troubles(snapshot: Snapshot, candidates: list[Obj]) -> Iterator[Standing]:
    found = (pods.trouble(snapshot, pod) or pods.looping(snapshot, pod) for pod in candidates)
    return (standing for standing in found if standing and standing.cause)


def _hashable(finding: Finding) -> Finding:
    return replace(finding, evidence=tuple(finding.evidence))
