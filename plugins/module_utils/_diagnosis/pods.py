"""Why a pod is not running as it should."""

from __future__ import annotations

import math
import re

from .._cluster.objects import Obj, condition, name_of, search
from .._findings import Finding
from . import signatures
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
_TELLING = re.compile(r"(?i:error|fail|fatal|panic|cannot|unable|denied|exception|killed|refused)|^[EF]\d{4} ")
_NOISE = re.compile(
    r"^\s+(at |File \"|/|\.\.\.|raise )|^(goroutine |created by )|^\S+\(.*\)$"
    r"|^[IW]\d{4} |(?i:ignoring|\bwarn(ing)?\b|failOnInitError)"
)
_NO_HANDLER = re.compile(
    r'no runtime for ".*" is configured|RuntimeHandler ".*" not supported|failed to find runtime handler'
)
_LINE_LENGTH = 400


def statuses(pod: Obj) -> list[Obj]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def trouble(snapshot: Snapshot, pod: Obj, *, handler_on_its_way: bool = False, source: str = "") -> Standing | None:
    """The pod's first fault, if it has one. A container that crashed once and now runs has none.

    `source` says which signatures to use, where the names of its containers do not.
    """
    for status in statuses(pod):
        found = pull_failure(snapshot, pod, status) or _exit(snapshot, pod, status, source) or _unstartable(pod, status)
        if found:
            return found
    return _unscheduled(pod) or _no_sandbox(snapshot, pod, handler_on_its_way) or _no_volume(snapshot, pod)


def lingering(snapshot: Snapshot, pod: Obj) -> Standing | None:
    """For a pod that is known to be unwell, though nothing in it has ended."""
    for status in (status for status in statuses(pod) if "running" in status["state"]):
        known = signatures.match(status["name"], snapshot.log(pod, status), running=True)
        if known:
            return _broken(pod, known[0].finding(_quote(pod, status, known[1])))
    return None


def shown_as(pod: Obj) -> str:
    """As in the STATUS of `kubectl get pods`."""
    first = pod["status"].get("initContainerStatuses") or ()
    done = sum(bool(status.get("ready")) for status in first)
    if done < len(first):
        return f"Init:{done}/{len(first)}"
    return str(
        search("status.containerStatuses[].state.waiting.reason | [0] || status.phase", pod)
        or pod["status"].get("phase")
    )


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


def explain(pod: Obj, status: Obj, log: str, source: str = "") -> tuple[Finding, int]:
    """Why a container ended badly, and how many such ends make that lasting."""
    ended = _last_end(status)
    log = f"{log}\n{ended.get('message', '')}"
    known = signatures.match(source or status["name"], log)
    if known:
        return known[0].finding(_quote(pod, status, known[1])), known[0].failures
    lines = list(dict.fromkeys(line for line in log.splitlines() if line.strip() and not _NOISE.search(line)))
    telling = list(filter(_TELLING.search, lines))
    quoted = (
        list(dict.fromkeys([*telling[:1], *telling[-2:]])) or lines[-3:] or log.strip().splitlines()[-3:]
    )  # The first is often the cause.
    summary = (
        f"the container {status['name']} ended with {ended.get('reason', 'Error')}, exit code {ended.get('exitCode')}"
    )
    seen = [_quote(pod, status, line) for line in quoted or ["no log"]]
    if ended.get("reason") == "OOMKilled":
        return Finding(
            "unexplained-failure", summary, "raise its memory limit, under resources", seen
        ), _UNKNOWN_FAILURES
    fix = "no rule knows this failure; start from the lines quoted"
    return Finding("unexplained-failure", summary, fix, seen), _UNKNOWN_FAILURES


def _exit(snapshot: Snapshot, pod: Obj, status: Obj, source: str) -> Standing | None:
    if "running" in status["state"] or not _last_end(status).get("exitCode"):
        return None
    cause, failures = explain(pod, status, snapshot.log(pod, status), source)
    return _broken(pod, cause, 0 if status.get("restartCount", 0) + 1 >= failures else math.inf)


def _last_end(status: Obj) -> Obj:
    return search("state.terminated || lastState.terminated", status) or {}


def _unstartable(pod: Obj, status: Obj) -> Standing | None:
    waiting = status["state"].get("waiting", {})
    if not waiting.get("reason", "").startswith("CreateContainer"):
        return None
    seen = [_quote(pod, status, waiting.get("message", waiting["reason"]))]
    known = signatures.match(status["name"], waiting.get("message", ""))
    if known:
        return _broken(pod, known[0].finding(*seen), 0 if known[0].failures == 1 else _UNSTARTABLE_SECONDS)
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
    known = signatures.match("sandbox", event["message"])
    if known:
        return _broken(pod, known[0].finding(*seen), _UNSTARTABLE_SECONDS)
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


def _no_volume(snapshot: Snapshot, pod: Obj) -> Standing | None:
    event = next((event for event in snapshot.events_of(pod) if event["reason"] == "FailedMount"), None)
    if event is None or pod["status"].get("podIP") or not re.search("not found|hostPath type check", event["message"]):
        return None
    seen = [f"pod {name_of(pod)}: {event['message'][:_LINE_LENGTH]}"]
    return _broken(
        pod,
        Finding(
            "pod-volume-missing", "a pod's volume is not there", "create what the line names, or correct its name", seen
        ),
        _UNSTARTABLE_SECONDS,
    )


def _pull_failed(image: str, seen: list[str]) -> Finding:
    fix = (
        "check the image's name, and that the node's runtime reaches the registry (its own proxy, CA and pull secrets)"
    )
    return Finding("image-pull-failed", f"cannot pull {image}", fix, seen)


def _broken(pod: Obj, cause: Finding, patience: float = 0) -> Standing:
    return Standing(f"another try, since {cause.summary}", cause.evidence, cause, patience, [pod])


def _quote(pod: Obj, status: Obj, line: str) -> str:
    return f"pod {name_of(pod)}, {status['name']}: {line.strip()[:_LINE_LENGTH]}"
