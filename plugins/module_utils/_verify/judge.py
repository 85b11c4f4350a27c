"""Turn a node, its pod and the pod's logs into a verdict."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping

from .._cluster import nodes
from .._cluster.objects import Obj, name_of
from .._diagnosis import pods
from .._findings import WARNING, Finding
from .pod import Share

PASSED, FAILED, BUSY, UNKNOWN = "passed", "failed", "busy", "unknown"


@dataclass(frozen=True)
class Verdict:
    """`proved` counts the containers that passed. With `retry`, the node changed under us and gets another round."""

    status: str
    findings: list[Finding] = field(default_factory=list)
    proved: int | None = None
    retry: bool = False


def failed(finding: Finding, *, retry: bool = False) -> Verdict:
    return Verdict(FAILED, [finding], retry=retry)


def shortfall(node: Obj, share: Share, known_gpus: int | None) -> Finding | None:
    """Every GPU that the host or the kubelet knows of must be allocatable."""
    offered, capacity = nodes.allocatable(node), sum(nodes.gpu_resources(node, "capacity").values())
    seen = [f"node {name_of(node)}: allocatable {offered}, capacity {capacity}"]
    if not offered:
        fix = "run `ansible-playbook gpuops.bringup.site`, or check the device plugin's pod on the node"
        return Finding("gpus-not-allocatable", "the node has no allocatable GPU", fix, seen)
    expected = max(capacity, known_gpus or 0) if share.whole else capacity
    if offered < expected:
        fix = "look for the missing GPU in `nvidia-smi`, in Xid lines of dmesg, and in the device plugin's log"
        return Finding("gpu-count-mismatch", f"only {offered} of {expected} GPUs are allocatable", fix, seen)
    return None


def busy(share: Share, proved: int) -> Verdict:
    summary = f"other pods hold GPUs, so {proved} of {share.wanted} were tested"
    return Verdict(BUSY, [Finding("gpus-busy", summary, "run again when they are free", severity=WARNING)], proved)


def finished(pod: Obj, share: Share, logs: Mapping[str, str]) -> Verdict:
    """A container passes if it ended with 0 and said so. `logs` has an entry for each one that ended."""
    status = pod["status"]
    if status.get("reason"):  # The kubelet turned the whole pod away, or ended it.
        seen = [f"pod {name_of(pod)}: {status['reason']}: {status.get('message')}"]
        finding = Finding(
            "verify-pod-rejected",
            "the kubelet did not run the vectoradd pod",
            "check the device plugin's pod on the node",
            seen,
        )
        return failed(
            finding, retry=status["reason"] == "UnexpectedAdmissionError" or status["reason"].startswith("OutOfnvidia")
        )
    findings, proved = [], 0
    for container in ours(pod):
        log = logs[container["name"]]
        if container["state"]["terminated"]["exitCode"]:
            findings.append(pods.explain(pod, container, log)[0])
        elif "Test PASSED" in log:
            proved += 1
        else:
            seen = [f"pod {name_of(pod)}, {container['name']}: {(log.strip().splitlines() or ['no output'])[-1]}"]
            fix = "gpu_verify_image must run vectoradd by itself, and the API server must reach the kubelet for its log"
            findings.append(
                Finding(
                    "vectoradd-not-confirmed", "the container ended well, but `Test PASSED` was not seen", fix, seen
                )
            )
    if findings:
        return Verdict(FAILED, findings, proved)
    return Verdict(PASSED, proved=proved) if proved == share.wanted else busy(share, proved)


def ours(pod: Obj) -> list[Obj]:
    """The statuses of the vectoradd containers, without any that a webhook added."""
    return [status for status in pod["status"].get("containerStatuses", ()) if status["name"].startswith("vectoradd-")]


def has_ended(pod: Obj) -> bool:
    rejected = pod["status"].get("phase") == "Failed" and pod["status"].get("reason")
    return bool(rejected or (ours(pod) and all("terminated" in status["state"] for status in ours(pod))))
