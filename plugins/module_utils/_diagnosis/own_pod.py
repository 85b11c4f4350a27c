"""Why a user's own pod does not get its GPU."""

from __future__ import annotations

from .._cluster.objects import Obj, full_name, is_ready
from .._cluster.requests import gpus_held
from .._findings import INFO, Finding, errors
from . import pods, signatures
from .layers import workload
from .signature import WORKLOAD
from .snapshot import Snapshot
from .verdict import diagnose, of_hardware


def explain(snapshot: Snapshot, pod: Obj) -> list[Finding]:
    """A cause on the pod's node, or on all nodes, comes before what it does to the pod."""
    node, phase = pod["spec"].get("nodeName"), pod["status"].get("phase")
    title = f"pod {full_name(pod)}"
    failure = _failure(snapshot, pod)
    if phase == "Succeeded" and gpus_held(pod):
        return [
            Finding(
                "pod-completed",
                "the pod ran to its end: Completed, with 0/1 ready, is success",
                "nothing to do",
                [f"{title} is Succeeded"],
                severity=INFO,
            ),
            *of_hardware(snapshot, node),
        ]
    if not gpus_held(pod):
        unrelated = [failure] if failure and failure.code != "runtime-not-injecting" else []
        return [
            workload.requests_no_gpu(snapshot, pod, list(failure.evidence) if failure and not unrelated else []),
            *unrelated,
        ]
    own = failure if node else workload.unscheduled(snapshot, pod) or failure
    if own is None:
        return [
            Finding(
                "pod-healthy",
                f"the pod is {phase}, and nothing is seen to be wrong with it",
                "nothing to do",
                [title],
                severity=INFO,
            ),
            *of_hardware(snapshot, node),
        ]
    causes = errors(diagnose(snapshot, [node] if node else None)) if node or own.code == "gpus-not-allocatable" else []
    return [*causes, own if causes else workload.lacks_runtime_class(snapshot, pod, own) or own]


def _failure(snapshot: Snapshot, pod: Obj) -> Finding | None:
    status = pod["status"]
    if status.get("reason"):
        seen = f"pod {full_name(pod)}: {status['reason']}: {status.get('message')}"
        known = signatures.match("kubelet", status.get("message", ""))
        return (
            known[0].finding(seen)
            if known
            else Finding(
                "unexplained-failure",
                f"the kubelet ended the pod: {status['reason']}",
                "start from the line quoted",
                [seen],
            )
        )
    found = (
        pods.trouble(snapshot, pod, source=WORKLOAD)
        or pods.looping(snapshot, pod, WORKLOAD)
        or (None if is_ready(pod) else pods.lingering(snapshot, pod, WORKLOAD))
    )
    return found.cause if found else None
