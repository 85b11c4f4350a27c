"""One link of a node's chain: a DaemonSet, and its pod on that node."""

from __future__ import annotations

from dataclasses import replace

from .._cluster import nodes
from .._cluster.objects import (
    Obj,
    annotations_of,
    condition,
    is_ready,
    labels_of,
    name_of,
    owner_of,
    pod_spec,
    search,
)
from .._findings import Finding
from .._release.operands import CHAIN, DRIVER, EXPORTER, TOOLKIT
from .._upgrade.marks import keeps_driver_pod
from . import pods
from .snapshot import Snapshot, Standing, seconds_of

# A runtime restart can make a node NotReady for a moment, and the operator retries its own errors.
PATIENCE = 120
REFUSED_SECONDS = 8
_TOOLKIT_SECONDS = 30
_HOST_ENGINE = f"{nodes.DEPLOY}dcgm"


def awaits_operator(snapshot: Snapshot, task: str) -> Standing:
    error = condition(snapshot.policy, "Error") if snapshot.policy else {}
    seen = [f"ClusterPolicy {name_of(snapshot.policy)}: {error['message']}"] if error.get("message") else []
    cause = Finding(
        "operator-reconcile-failed", "the operator cannot carry out its ClusterPolicy", "clear the cause quoted", seen
    )
    return Standing(f"the operator {task}", seen, cause if error.get("reason") == "ReconcileFailed" else None, PATIENCE)


def standing(snapshot: Snapshot, node: Obj, daemonset: Obj, title: str, setting: str) -> Standing | None:
    if _is_stale(snapshot, daemonset):
        return awaits_operator(snapshot, f"to update {title}")
    pod = pod_of(snapshot, daemonset, name_of(node))
    if pod is None:
        taints = nodes.untolerated(node, pod_spec(daemonset).get("tolerations"))
        if taints:
            return Standing(f"a pod of {title}", cause=nodes.taint_not_tolerated(node, taints, title, setting))
        return _no_pod(snapshot, daemonset, title)
    if _is_outdated(daemonset, pod) and (
        not DRIVER.runs(daemonset)
        or (search("spec.driver.upgradePolicy.autoUpgrade", snapshot.policy) and not keeps_driver_pod(node))
    ):
        return _rollout_blocker(snapshot, daemonset) or Standing(f"{title} to be replaced")
    if is_ready(pod):
        return None
    toolkit_here = TOOLKIT.enabled(snapshot.policy.get("spec", {})) and labels_of(node).get(TOOLKIT.label) == "true"
    toolkits = selected_by(snapshot, node, TOOLKIT.label)
    refusal = pods.recent_event(snapshot, pod, "FailedCreatePodSandBox") or {}
    overdue = _after_start_of(toolkits, [refusal.get("lastTimestamp")], PATIENCE)
    found = pods.trouble(snapshot, pod, handler_on_its_way=toolkit_here and not overdue)
    if found and EXPORTER.runs(daemonset):
        return _host_engine(snapshot, node, pod) or found
    if found and found.cause and found.cause.code.startswith("runtime-not-"):
        # The toolkit's pod counts as ready before it has finished, and all pods behind it share its fault.
        stopped = [
            item
            for item in current_pods(snapshot, name_of(node))
            if item["spec"].get("runtimeClassName") and not is_ready(item)
        ]
        hope = toolkit_here and not overdue and not _after_start_of(toolkits, _tries(pod), _TOOLKIT_SECONDS)
        return replace(found, patience=max(found.patience, PATIENCE if hope else 0), pods=stopped or [pod])
    return found or Standing(f"{title} ({pods.stage(pod)})", [f"pod {name_of(pod)}"])


def _host_engine(snapshot: Snapshot, node: Obj, exporter: Obj) -> Standing | None:
    """With dcgm.enabled, the exporter crashes until that pod is up, and then sits out its back-off."""
    for engine in selected_by(snapshot, node, _HOST_ENGINE):
        if not is_ready(engine):
            return pods.trouble(snapshot, engine) or Standing("DCGM's host engine", [f"pod {name_of(engine)}"])
        if _tries(exporter) and not _after_start_of([engine], _tries(exporter), _TOOLKIT_SECONDS):
            return Standing("the DCGM exporter's next try", [f"pod {name_of(exporter)}"])
    return None


def selected_by(snapshot: Snapshot, node: Obj, label: str) -> list[Obj]:
    return [pod for pod in snapshot.pods_on(name_of(node)) if label in (pod["spec"].get("nodeSelector") or ())]


def _tries(pod: Obj) -> list[str | None]:
    """When each of its failed runs began."""
    ends = search("[].[state, lastState][].terminated", pods.statuses(pod))
    return [ended.get("startedAt") for ended in ends if ended.get("exitCode")]


def _after_start_of(others: list[Obj], times: list[str | None], seconds: float) -> bool:
    """Is the last of these times that long after the others began to run?"""
    known = [seconds_of(time) for time in times if time]
    began = search("[].status.containerStatuses[].state.running.startedAt", others) if known else ()
    return bool(began) and max(known) - max(map(seconds_of, began)) > seconds


def _rollout_blocker(snapshot: Snapshot, daemonset: Obj) -> Standing | None:
    """A rollout goes no further while as many new pods are broken as may be unavailable."""
    new = (pod for pod in snapshot.unready_pods_of(daemonset) if not _is_outdated(daemonset, pod))
    broken = [found for found in (pods.trouble(snapshot, pod) for pod in new) if found and not found.patience]
    allowed = str(search("spec.updateStrategy.rollingUpdate.maxUnavailable", daemonset) or 1)
    share = daemonset["status"]["desiredNumberScheduled"] / 100 if allowed.endswith("%") else 1
    return broken[0] if broken and len(broken) >= int(allowed.rstrip("%")) * share else None


def _no_pod(snapshot: Snapshot, daemonset: Obj, title: str) -> Standing:
    refusals = [event["message"] for event in snapshot.events_of(daemonset) if event["reason"] == "FailedCreate"]
    status = daemonset.get("status", {})
    if refusals and status.get("currentNumberScheduled") == 0:
        seen = [f"DaemonSet {name_of(daemonset)}: {refusals[0]}"]
        cause = Finding(
            "pod-refused",
            f"the API server refuses the pods of {title}",
            "clear the cause quoted; the operator's namespace must allow privileged pods",
            seen,
        )
        by_policy = "PodSecurity" in refusals[0] or "violates" in refusals[0]
        return Standing(f"a pod of {title}", seen, cause, REFUSED_SECONDS if by_policy else PATIENCE)
    return Standing(f"a pod of {title}")


def pod_of(snapshot: Snapshot, daemonset: Obj, node: str) -> Obj | None:
    return next(
        (pod for pod in snapshot.pods_on(node) if owner_of(pod).get("uid") == daemonset["metadata"]["uid"]), None
    )


def current_pods(snapshot: Snapshot, node: str) -> list[Obj]:
    """The node's operand pods, less those that are about to be replaced."""
    operands = [
        item
        for item in snapshot.daemonsets
        if any(operand.runs(item) for operand in CHAIN) and not _is_stale(snapshot, item)
    ]
    found = ((item, pod_of(snapshot, item, node)) for item in operands)
    return [pod for item, pod in found if pod and not _is_outdated(item, pod)]


def _is_stale(snapshot: Snapshot, daemonset: Obj) -> bool:
    generation = daemonset["metadata"].get("generation", 0)
    return bool(
        snapshot.stale.get(name_of(daemonset)) == generation
        or daemonset.get("status", {}).get("observedGeneration", 0) < generation
    )


def _is_outdated(daemonset: Obj, pod: Obj) -> bool:
    """After a change is undone, a pod of an earlier generation can be current. The counts tell."""
    generation = annotations_of(daemonset).get("deprecated.daemonset.template.generation")
    status = daemonset.get("status", {})
    rolling = status.get("updatedNumberScheduled", 0) < status.get("desiredNumberScheduled", 0)
    return bool(rolling and generation and labels_of(pod).get("pod-template-generation") != generation)
