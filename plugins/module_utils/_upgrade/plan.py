"""Decide which nodes change their driver, and in what order."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Callable, Collection, Mapping, Sequence

from .._cluster.nodes import is_cordoned, not_ready
from .._cluster.objects import Obj, full_name, is_ready, labels_of, owner_of, search
from .._findings import INFO, Finding
from .._model import supply
from .._model.consent import Consent
from .._release.operands import DRIVER
from .._values.tree import get
from . import marks
from .drivers import Drivers


@dataclass
class Plan:
    """`begun` are nodes whose turn came in an earlier run, and `queue` the others that are to change.

    `current` need no change. `findings` say why each of the rest is left alone.
    """

    size: int
    begun: list[str] = field(default_factory=list)
    queue: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def moving(self) -> list[str]:
        return [*self.begun, *self.queue]

    def next_batch(self, tried: Collection[str], *, proved: bool) -> list[str]:
        """What was begun is finished first. Nodes then go one by one, until one has passed."""
        begun = [name for name in self.begun if name not in tried]
        return begun or [name for name in self.queue if name not in tried][: self.size if proved else 1]

    def batches(self) -> list[list[str]]:
        """If every node passes."""
        rest = self.queue if self.begun else self.queue[1:]
        first = self.next_batch((), proved=False)
        return [first, *(rest[at : at + self.size] for at in range(0, len(rest), self.size))] if first else []


def decide(
    drivers: Drivers,
    names: Collection[str],
    is_current: Callable[[Obj], bool],
    busy: Collection[str],
    size: int,
    *,
    resuming: bool,
) -> Plan:
    """`is_current` judges a driver pod. Unless we are `resuming`, the driver is new even to nodes that had begun."""
    plan = Plan(size)
    for name in sorted(names, key=lambda name: (not marks.has_started(drivers.nodes[name]), name in busy, name)):
        node, pod = drivers.nodes[name], drivers.pods.get(name)
        reason = _left_alone(node)
        if reason:
            plan.findings.append(reason.on(name))
        elif marks.has_started(node):
            (plan.begun if resuming else plan.queue).append(name)
        else:
            (plan.current if pod and is_current(pod) else plan.queue).append(name)
    return plan


def batch_size(drivers: Drivers, policy: Obj) -> int:
    """What the operator's `upgradePolicy` allows. It does not hold cordoned nodes to that, so we do."""
    nodes = [drivers.nodes[name] for name in drivers.served]
    limit = str(get(policy, "maxUnavailable", "25%"))
    allowed = math.ceil(int(limit[:-1]) * len(nodes) / 100) if limit.endswith("%") else int(limit)
    out = sum((is_cordoned(node) or not is_ready(node)) and not marks.has_started(node) for node in nodes)
    return max(1, min(int(get(policy, "maxParallelUpgrades", 1)) or len(nodes), allowed - out))


def why_not_evicted(pods: Sequence[Obj], policy: Obj, *, allowed: bool) -> Finding | None:
    """The operator evicts as `kubectl drain` does. One pod that it refuses would leave the node upgrade-failed."""
    if not allowed:
        fix = (
            "run again when they have ended, or raise gpu_operator_driver_job_timeout; or set "
            "gpu_allow_disruption: true, which evicts them"
        )
        return Finding("node-busy", "GPU pods keep the node on its driver", fix, [f"pod {full_name(p)}" for p in pods])
    seen = [f"pod {full_name(pod)} {reason}" for pod in pods for reason in [_refusal(pod, policy)] if reason]
    if not seen or get(policy, "drain.enable"):
        return None
    fix = "end these pods; or set that key under driver.upgradePolicy.gpuPodDeletion, which interrupts them"
    return Finding("pod-not-evictable", "the operator would refuse to evict a GPU pod", fix, seen)


def preview(
    plan: Plan, jobs: Mapping[str, Sequence[Obj]], policy: Obj, seconds: Callable[[str], int], consent: Consent
) -> list[str]:
    lines = []
    for number, batch in enumerate(plan.batches()):
        title = f"batch {number}" if number else "resumed" if plan.begun else "canary"
        lines.append(f"{title}: {', '.join(batch)}")
        for name in batch:
            pods = jobs.get(name, ())
            fate = (
                "the node is left out"
                if why_not_evicted(pods, policy, allowed=consent.allows(name))
                else "it is evicted"
            )
            lines += [f"  {name}: pod {full_name(pod)} gets {seconds(name)} s to end, or {fate}" for pod in pods]
    return lines


def _left_alone(node: Obj) -> Finding | None:
    deploy = labels_of(node).get(DRIVER.label)
    if deploy != "true":
        return not_managed(f"{DRIVER.label}={deploy}" if deploy else f"the node has no label {DRIVER.label}")
    if marks.is_held_by_user(node):
        fix = f"to upgrade it, remove the label {marks.SKIP} and run again"
        return Finding("driver-upgrade-skipped", "a label of yours keeps the node on its driver", fix, severity=INFO)
    return not_ready(node)


def not_managed(seen: str) -> Finding:
    summary = "the node's driver is not the operator's, and is left alone"
    return Finding("driver-not-managed", summary, "upgrade a host driver on the host", [seen], severity=INFO)


def _refusal(pod: Obj, policy: Obj) -> str | None:
    if supply.gpu_use(pod) in (supply.RUNTIME, supply.CLAIM):
        return "uses a GPU with no device plugin's resource, so the operator may not know of it"
    if owner_of(pod).get("kind") == "DaemonSet":
        return "belongs to a DaemonSet"
    if not owner_of(pod).get("controller") and not get(policy, "podDeletion.force"):
        return "has no controller, which takes force: true"
    if search("spec.volumes[?emptyDir != null]", pod) and not get(policy, "podDeletion.deleteEmptyDir"):
        return "has an emptyDir, which takes deleteEmptyDir: true"
    return None
