"""Turn a node, its pod and the pod's output into a verdict."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterable, Mapping, Sequence

from .._cluster import nodes
from .._cluster.hardware import Hardware
from .._cluster.objects import Obj, name_of
from .._diagnosis import pods
from .._diagnosis.signature import WORKLOAD
from .._findings import Finding, errors
from .._health import counters
from .._state import failures
from .output import PASS, Output, parse
from .pod import TEST
from .share import Share

PASSED, FAILED, BUSY, UNKNOWN = "passed", "failed", "busy", "unknown"
FIND_THE_GPU = "look for the missing GPU in `nvidia-smi`, in Xid lines of dmesg, and in the device plugin's log"
_NOT_IDENTIFIED = Finding(
    "gpus-not-identified",
    "the containers named no GPU, so it is not known which were tested, or how healthy they are",
    "use a gpu_verify_image that has `sh`, and `utility` among its NVIDIA_DRIVER_CAPABILITIES",
)


@dataclass(frozen=True)
class Verdict:
    """`proved` counts distinct GPUs, and `hardware` has what the containers added to our knowledge.

    With `retry`, the node gets another round: it changed under us, or is to be asked for more slices (`widen`).
    With `faulty`, a test ran and ended badly. `checks` are those that were decided, for the Node to remember.
    `slices` has each container's resource, and the device that it got.
    """

    status: str
    findings: list[Finding] = field(default_factory=list)
    proved: int | None = None
    hardware: Hardware | None = None
    sliced: bool = False
    retry: bool = False
    widen: bool = False
    faulty: bool = False
    checks: failures.Outcomes = field(default_factory=dict)
    slices: Sequence[tuple[str, str]] = ()


def failed(finding: Finding, *, retry: bool = False) -> Verdict:
    checks = {failures.HARDWARE: [finding]} if finding.code == "gpu-count-mismatch" else {}
    return Verdict(FAILED, [finding], retry=retry, checks=checks)


def unfinished(finding: Finding, pod: Obj | None, *, retry: bool = False) -> Verdict:
    """For a pod that did not come to its end. Until the node has it and its image, nothing is learnt of the node."""
    verdict = failed(finding, retry=retry)
    if retry or not (pod and pod["spec"].get("nodeName")):
        return verdict
    if not has_started(pod) and finding.code in ("image-pull-failed", "node-not-ready", "node-not-found"):
        return verdict
    if pod["spec"]["containers"][0]["name"] == TEST:
        return replace(verdict, checks={failures.TEST: [finding]})
    return replace(verdict, checks={failures.VECTORADD if has_started(pod) else failures.START: [finding]})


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
    return unfinished(finding, pod, retry=reason == "UnexpectedAdmissionError" or reason.startswith("OutOfnvidia"))


def finished(pod: Obj, logs: Mapping[str, str], share: Share, hardware: Hardware, offered: int) -> Verdict:
    """A container proves its GPU if it saw that one alone, named it, ended with 0, and said so."""
    outputs = {name: parse(log) for name, log in logs.items()}
    faults = {item["name"]: _fault(pod, item, logs[item["name"]], outputs[item["name"]]) for item in ours(pod)}
    good = [outputs[name] for name, fault in faults.items() if not fault]
    wrong = [fault for fault in faults.values() if fault]
    gpus = {uuid: model for output in outputs.values() for uuid, model in output.gpus.items()}
    devices = [device for output in good for device in output.devices]
    repeats = len(set(devices)) < len(devices)
    if repeats and share.whole and hardware.count:
        wrong.append(_not_isolated("two containers were given the same GPU", pod, sorted(devices)))
    sliced = not share.whole or (repeats and not hardware.count) or any(item.startswith("MIG-") for item in devices)
    spoilt = {uuid for name, fault in faults.items() if fault and sliced for uuid in outputs[name].gpus}
    proved = len({uuid for output in good for uuid in output.gpus} - spoilt)
    unnamed = [] if all(output.gpus for output in good) else [_NOT_IDENTIFIED]
    if unnamed and not sliced:  # The kubelet still gives each container a device of its own.
        proved = len(good)
    hardware = Hardware(
        hardware.count or (offered if not sliced else len(gpus) if share.complete else None) or None,
        sorted(set(gpus.values())) or hardware.models,
        next((output.driver for output in outputs.values() if output.driver), hardware.driver),
        sorted({*gpus, *hardware.uuids}),
    )
    short = hardware.count is None or proved < hardware.count
    health, read = _health(outputs.values())
    if short and not (wrong or unnamed or share.in_use or errors(health)):
        wrong.append(_not_reached(proved, hardware))
    checks: dict[str, Sequence[Finding]] = {failures.START: []}
    if wrong or not (short or unnamed):
        checks[failures.VECTORADD] = wrong
    if errors(health) or (hardware.count and read >= hardware.count):
        checks[failures.HEALTH] = health
    findings = [*wrong, *health, *unnamed]
    widen = short and share.can_widen and not (unnamed or any(faults.values()) or errors(health))
    given = (outputs[f"vectoradd-{index}"].devices for index in range(len(share.resources)))
    return Verdict(
        FAILED if errors(findings) else BUSY if short else PASSED,
        findings,
        proved,
        hardware,
        sliced,
        retry=widen,
        widen=widen,
        faulty=any(item["state"]["terminated"]["exitCode"] for item in ours(pod)),
        checks=checks,
        slices=list(zip(share.resources, map("".join, given))),
    )


def other_machine(hardware: Hardware, logs: Iterable[str]) -> Finding | None:
    """The pods ran on the Node, so a GPU that they saw must be one of its host's."""
    seen = sorted({uuid for log in logs for uuid in parse(log).gpus})
    if len(hardware.uuids) != hardware.count or set(seen) <= set(hardware.uuids):
        return None
    fix = "correct the host's address in the inventory, or give it its own Node's name as gpu_node_name"
    evidence = [f"the host has {', '.join(hardware.uuids)}", f"pods on the Node saw {', '.join(seen)}"]
    return Finding("host-not-the-node", "the host is another machine than its Node", fix, evidence)


def on_other_machine(verdict: Verdict, cause: Finding) -> Verdict:
    """What was asked for went by the wrong host's count, so only the faults that were seen stand."""
    kept = (failures.VECTORADD, failures.HEALTH) if verdict.faulty else (failures.HEALTH,)
    checks = {check: verdict.checks[check] for check in kept if errors(verdict.checks.get(check, ()))}
    findings = [cause, *(finding for found in checks.values() for finding in found)]
    return Verdict(FAILED, findings, hardware=verdict.hardware, checks=checks)


def tested(pod: Obj, logs: Mapping[str, str], expected: str | None) -> Verdict:
    """The user's own test. Where GPUs are sliced, it has a container for each."""
    found = []
    for status in (status for status in ours(pod) if status["name"].startswith(TEST)):
        code, log = status["state"]["terminated"]["exitCode"], logs[status["name"]]
        if code or (expected or "") not in log:
            summary = "the node's own test " + (f"ended with {code}" if code else f"did not print `{expected}`")
            seen = pods.explain(pod, status, log, WORKLOAD)[0].evidence
            found.append(Finding("node-test-failed", summary, "start from the lines quoted", seen))
    return Verdict(FAILED if found else PASSED, found[:1], faulty=bool(found), checks={failures.TEST: found})


def followed_by(first: Verdict, then: Verdict) -> Verdict:
    """The verdict of a later pod on the node, with the figures and checks of the first."""
    findings, checks = [*then.findings, *first.findings], {**first.checks, **then.checks}
    return replace(first, status=then.status, findings=findings, faulty=then.faulty, checks=checks)


def ours(pod: Obj) -> list[Obj]:
    """The statuses of our containers, without any that a webhook added."""
    statuses = pod["status"].get("containerStatuses", ())
    return [status for status in statuses if status["name"].startswith(("vectoradd-", TEST))]


def has_started(pod: Obj) -> bool:
    return any("waiting" not in status["state"] for status in ours(pod))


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


def _not_reached(proved: int, hardware: Hardware) -> Finding:
    summary = f"the slices that were handed out reached {proved} of {hardware.count or 'an unknown number of'} GPUs"
    fix = "give each GPU in MIG mode an instance; with over 256 slices, let the device plugin distribute them"
    return Finding("gpus-not-reached", summary, fix)


def _health(outputs: Iterable[Output]) -> tuple[list[Finding], int]:
    """What the counters show, and of how many GPUs they were all read."""
    alone = [(min(output.gpus), output) for output in outputs if len(output.gpus) == 1]
    by_gpu: dict[str, dict[str, str]] = {}
    for uuid, output in alone:
        by_gpu.setdefault(uuid, {}).update(output.counters)
    read = {uuid for uuid, output in alone if output.all_read}
    findings = counters.judge(by_gpu)
    if by_gpu.keys() - read:
        summary, fix = "nvidia-smi did not give a GPU's health counters", "run `nvidia-smi -q` on the host"
        findings.append(Finding("gpu-health-unknown", summary, fix, sorted(by_gpu.keys() - read)))
    return findings, len(read)
