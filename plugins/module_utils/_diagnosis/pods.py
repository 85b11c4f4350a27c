"""Why a pod is not running as it should."""

from __future__ import annotations

import math
import re

from .._cluster.objects import Obj, condition, name_of, search
from .._findings import Finding
from .signatures import SIGNATURES
from .snapshot import Snapshot, Standing

# An unknown failure may be a race that heals. The fifth comes about 70 s after the first.
_UNKNOWN_FAILURES = 5
_UNSTARTABLE_SECONDS = 60
_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_NO_IMAGE = "not found|manifest unknown"
_PULL_REFUSED = re.compile(
    f"{_NO_IMAGE}|[Uu]nauthorized|[Ff]orbidden|denied|x509|dial tcp|no such host|invalid reference|not "
    "present with pull policy|no match for platform|failed to resolve .*failed to do request"
)
_TELLING = re.compile("error|fail|fatal|panic|cannot|unable|denied", re.IGNORECASE)
_NO_HANDLER = re.compile(
    r'no runtime for ".*" is configured|RuntimeHandler ".*" not supported|failed to find runtime handler'
)
_LINE_LENGTH = 400


def statuses(pod: Obj) -> list[Obj]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def trouble(snapshot: Snapshot, pod: Obj, *, handler_on_its_way: bool = False) -> Standing | None:
    """The pod's first fault, if it has one. A container that crashed once and now runs has none."""
    for status in statuses(pod):
        found = pull_failure(snapshot, pod, status) or _exit(snapshot, pod, status) or _unstartable(pod, status)
        if found:
            return found
    return _unscheduled(pod) or _no_sandbox(snapshot, pod, handler_on_its_way)


def stage(pod: Obj) -> str:
    """The container that the pod is at, in words for a progress line."""
    status = next((status for status in statuses(pod) if not status.get("ready")), None)
    if status is None:
        return "starting"
    return f"{status['name']} is {'running' if 'running' in status['state'] else 'starting'}"


def pull_failure(snapshot: Snapshot, pod: Obj, status: Obj) -> Standing | None:
    waiting = status["state"].get("waiting", {})
    if waiting.get("reason") not in _PULL_REASONS:
        return None
    events = [event["message"] for event in snapshot.events_of(pod) if status["image"] in event["message"]]
    messages = [waiting.get("message", waiting["reason"]), *events]
    refusal = next(filter(_PULL_REFUSED.search, messages), None)
    seen = [_quote(pod, status, refusal or messages[0])]
    if status["name"] == "nvidia-driver-ctr" and re.search(_NO_IMAGE, refusal or ""):
        fix = "install the driver on the host, or use an OS and a driver.version that NVIDIA publishes"
        return _broken(pod, Finding("driver-image-missing", f"there is no driver image {status['image']}", fix, seen))
    # A pull that merely broke off is tried again, and the status stays as it is all through that try.
    return _broken(pod, _pull_failed(status["image"], seen), 0 if refusal else math.inf)


def explain(pod: Obj, status: Obj, log: str) -> tuple[Finding, int]:
    """Why a container ended badly, and how many such ends make that lasting."""
    ended = _last_end(status)
    log = f"{log}\n{ended.get('message', '')}"
    for signature in SIGNATURES:
        line = signature.line_in(status["name"], log)
        if line:
            return Finding(
                signature.code, signature.summary, signature.fix, [_quote(pod, status, line)]
            ), signature.failures
    lines = [line for line in log.splitlines() if line.strip()]
    quoted = list(filter(_TELLING.search, lines))[-3:] or lines[-3:]
    summary = (
        f"the container {status['name']} ended with {ended.get('reason', 'Error')}, exit code {ended.get('exitCode')}"
    )
    seen = [_quote(pod, status, line) for line in quoted or ["no log"]]
    return Finding(
        "unexplained-failure", summary, "no rule knows this failure; start from the lines quoted", seen
    ), _UNKNOWN_FAILURES


def _exit(snapshot: Snapshot, pod: Obj, status: Obj) -> Standing | None:
    if "running" in status["state"] or not _last_end(status).get("exitCode"):
        return None
    cause, failures = explain(pod, status, snapshot.log(pod, status))
    return _broken(pod, cause, 0 if status.get("restartCount", 0) + 1 >= failures else math.inf)


def _last_end(status: Obj) -> Obj:
    return search("state.terminated || lastState.terminated", status) or {}


def _unstartable(pod: Obj, status: Obj) -> Standing | None:
    waiting = status["state"].get("waiting", {})
    if not waiting.get("reason", "").startswith("CreateContainer"):
        return None
    seen = [_quote(pod, status, waiting.get("message", waiting["reason"]))]
    cause = Finding(
        "container-not-created", f"the container {status['name']} cannot be created", "clear the cause quoted", seen
    )
    return _broken(pod, cause, _UNSTARTABLE_SECONDS)


def _unscheduled(pod: Obj) -> Standing | None:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("reason") != "Unschedulable":
        return None
    seen = [f"pod {name_of(pod)}: {scheduled.get('message')}"]
    cause = Finding(
        "pod-unschedulable",
        "the scheduler finds no place for a pod",
        "make room, or add the toleration that it lacks",
        seen,
    )
    return Standing("a place for a pod", seen, cause, _UNSTARTABLE_SECONDS)


def _no_sandbox(snapshot: Snapshot, pod: Obj, handler_on_its_way: bool) -> Standing | None:
    event = next((event for event in snapshot.events_of(pod) if event["reason"] == "FailedCreatePodSandBox"), None)
    has_sandbox = condition(pod, "PodReadyToStartContainers").get("status") == "True" or pod["status"].get("podIP")
    if event is None or has_sandbox:
        return None
    seen = [f"pod {name_of(pod)}: {event['message'][:_LINE_LENGTH]}"]
    if not _NO_HANDLER.search(event["message"]):
        cause = Finding(
            "pod-sandbox-failed",
            "the runtime cannot start a pod",
            "check the node's network plugin, runtime and pause image",
            seen,
        )
        return _broken(pod, cause, 2 * _UNSTARTABLE_SECONDS)
    fix = "run the role gpu_runtime on the node; if the config already has the handler, restart containerd"
    cause = Finding("runtime-not-configured", "the container runtime has no nvidia handler", fix, seen)
    return Standing("the runtime's nvidia handler", seen) if handler_on_its_way else _broken(pod, cause)


def _pull_failed(image: str, seen: list[str]) -> Finding:
    fix = (
        "check the image's name, and that the node's runtime reaches the registry (its own proxy, CA and pull secrets)"
    )
    return Finding("image-pull-failed", f"cannot pull {image}", fix, seen)


def _broken(pod: Obj, cause: Finding, patience: float = 0) -> Standing:
    return Standing(f"another try, since {cause.summary}", cause.evidence, cause, patience, [pod])


def _quote(pod: Obj, status: Obj, line: str) -> str:
    return f"pod {name_of(pod)}, {status['name']}: {line.strip()[:_LINE_LENGTH]}"
