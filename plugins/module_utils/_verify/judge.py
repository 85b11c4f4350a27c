"""Turn a node, its pod and the pod's output into a verdict."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterator, Mapping

from .._cluster import nodes
from .._cluster.hardware import Hardware
from .._cluster.objects import Obj, name_of
from .._diagnosis import pods
from .._diagnosis.signature import WORKLOAD
from .._findings import INFO, WARNING, Finding, errors
from .output import PASS, Output, parse
from .pod import TEST
from .share import Share

PASSED, FAILED, BUSY, UNKNOWN = "passed", "failed", "busy", "unknown"
FIND_THE_GPU = "look for the missing GPU in `nvidia-smi`, in Xid lines of dmesg, and in the device plugin's log"


@dataclass(frozen=True)
class Verdict:
    """`proved` counts distinct GPUs, and `hardware` has what the containers added to our knowledge.

    With `retry`, the node changed under us and gets another round. With `faulty`, a test ran and failed.
    """

    status: str
    findings: list[Finding] = field(default_factory=list)
    proved: int | None = None
    hardware: Hardware | None = None
    sliced: bool = False
    retry: bool = False
    faulty: bool = False


def failed(finding: Finding, *, retry: bool = False) -> Verdict:
    return Verdict(FAILED, [finding], retry=retry)


def shortfall(node: Obj, share: Share, hardware: Hardware) -> Finding | None:
    """Every GPU that the host or the kubelet knows of must be allocatable."""
    offered, capacity = nodes.allocatable(node), nodes.capacity(node)
    seen = [f"node {name_of(node)}: allocatable {offered}, capacity {capacity}, physical {hardware.count or 'unknown'}"]
    if not offered:
        fix = "run `ansible-playbook gpuops.bringup.site`, or check the device plugin's pod on the node"
        return Finding("gpus-not-allocatable", "the node has no allocatable GPU", fix, seen)
    if offered < capacity and not share.whole:
        return Finding("gpu-count-mismatch", f"only {offered} of {capacity} slices are allocatable", FIND_THE_GPU, seen)
    reach, expected = len(share.resources), max(capacity if share.whole else 0, hardware.count or 0)
    if reach < expected and not hardware.mig:  # A GPU in MIG mode may have no slices, by its owner's choice.
        return Finding("gpu-count-mismatch", f"only {reach} of {expected} GPUs are allocatable", FIND_THE_GPU, seen)
    return None


def rejected(pod: Obj) -> Verdict | None:
    """The kubelet turned the whole pod away, or ended it."""
    reason = pod["status"].get("reason")
    if not reason:
        return None
    seen = [f"pod {name_of(pod)}: {reason}: {pod['status'].get('message')}"]
    fix = "check the device plugin's pod on the node"
    finding = Finding("verify-pod-rejected", "the kubelet did not run the verification pod", fix, seen)
    return failed(finding, retry=reason == "UnexpectedAdmissionError" or reason.startswith("OutOfnvidia"))


def finished(pod: Obj, logs: Mapping[str, str], share: Share, hardware: Hardware, offered: int) -> Verdict:
    """A container proves its GPU if it saw that one alone, ended with 0, and said so."""
    outputs = {name: parse(log) for name, log in logs.items()}
    faults = {item["name"]: _fault(pod, item, logs[item["name"]], outputs[item["name"]]) for item in ours(pod)}
    good = [outputs[name] for name, fault in faults.items() if not fault]
    findings = [fault for fault in faults.values() if fault]
    gpus = {uuid: model for output in outputs.values() for uuid, model in output.gpus.items()}
    devices = [device for output in good for device in output.devices]
    repeats = len(set(devices)) < len(devices)
    if repeats and share.whole and hardware.count:
        findings.append(_not_isolated("two containers were given the same GPU", pod, sorted(devices)))
    sliced = not share.whole or (repeats and not hardware.count) or any(item.startswith("MIG-") for item in devices)
    spoilt = {uuid for name, fault in faults.items() if fault and sliced for uuid in outputs[name].gpus}
    proved = len({uuid for output in good for uuid in output.gpus} - spoilt)
    if not all(output.gpus for output in good):  # The kubelet still gives each container a device of its own.
        proved = min(len(good), 1) if sliced else len(good)
        fix = "for that, the image needs a shell, and gpu_verify_command must name its program"
        findings.append(Finding("gpus-not-identified", "the containers named no GPU", fix, severity=INFO))
    hardware = Hardware(
        hardware.count or (offered if not sliced else len(gpus) if share.complete else None) or None,
        sorted(set(gpus.values())) or hardware.models,
        next((output.driver for output in outputs.values() if output.driver), hardware.driver),
        sorted({*gpus, *hardware.uuids}),
    )
    if errors(findings):
        faulty = any(item["state"]["terminated"]["exitCode"] for item in ours(pod))
        return Verdict(FAILED, findings, proved, hardware, sliced, faulty=faulty)
    if share.in_use and (hardware.count is None or proved < hardware.count):
        return Verdict(BUSY, findings, proved, hardware, sliced)
    return Verdict(PASSED, [*findings, *_not_reached(proved, hardware)], proved, hardware, sliced)


def tested(pod: Obj, log: str, expected: str | None, before: Verdict) -> Verdict:
    """The user's own test, on a node that vectoradd has passed."""
    [status] = ours(pod)
    code = status["state"]["terminated"]["exitCode"]
    if not code and (expected or "") in log:
        return before
    summary = f"the node's own test ended with {code}" if code else f"the node's own test did not print `{expected}`"
    seen = pods.explain(pod, status, log, WORKLOAD)[0].evidence
    finding = Finding("node-test-failed", summary, "start from the lines quoted", seen)
    return replace(before, status=FAILED, findings=[finding, *before.findings], faulty=True)


def ours(pod: Obj) -> list[Obj]:
    """The statuses of our containers, without any that a webhook added."""
    statuses = pod["status"].get("containerStatuses", ())
    return [status for status in statuses if status["name"].startswith(("vectoradd-", TEST))]


def has_ended(pod: Obj) -> bool:
    turned_away = pod["status"].get("phase") == "Failed" and pod["status"].get("reason")
    return bool(turned_away or (ours(pod) and all("terminated" in status["state"] for status in ours(pod))))


def _fault(pod: Obj, status: Obj, log: str, output: Output) -> Finding | None:
    if len(output.devices) > 1:
        return _not_isolated("a container sees more GPUs than it asked for", pod, output.devices)
    named = [f"{uuid} ({model})" for uuid, model in output.gpus.items()]
    if status["state"]["terminated"]["exitCode"]:
        cause = pods.explain(pod, status, log)[0]
        return replace(cause, evidence=[*named, *cause.evidence])
    if PASS in log:
        return None
    seen = [*named, f"pod {name_of(pod)}, {status['name']}: {(log.strip().splitlines() or ['no output'])[-1]}"]
    fix = "gpu_verify_image must run vectoradd by itself, and the API server must reach the kubelet for its log"
    return Finding("vectoradd-not-confirmed", f"the container ended well, but `{PASS}` was not seen", fix, seen)


def _not_isolated(summary: str, pod: Obj, devices: list[str]) -> Finding:
    fix = (
        "the runtime obeys the image's NVIDIA_VISIBLE_DEVICES=all: make the device plugin's DEVICE_LIST_STRATEGY "
        "one that the runtime follows"
    )
    return Finding("gpus-not-isolated", summary, fix, [f"pod {name_of(pod)}: {', '.join(devices)}"])


def _not_reached(proved: int, hardware: Hardware) -> Iterator[Finding]:
    if hardware.count is None or proved < hardware.count:
        summary = f"the slices that were handed out reached {proved} of {hardware.count or 'an unknown number of'} GPUs"
        fix = "for MIG, set gpu_verify_every_slice: true; otherwise verify before sharing is turned on"
        yield Finding("gpus-not-reached", summary, fix, severity=WARNING)
