"""Why a pod is not running as it should."""

from __future__ import annotations

import math
import re

from .._cluster.objects import Obj, condition, name_of, search
from .._findings import Finding
from . import lines, signatures
from .snapshot import Snapshot, Standing, seconds_of

# An unknown failure may be a race that heals. The fifth comes about 70 s after the first.
_UNKNOWN_FAILURES = 5
_UNSTARTABLE_SECONDS = 60
STALLED_SECONDS = 5 * 60
_OLD_EVENT_SECONDS = 15 * 60  # The kubelet repeats one that still holds, though at times only every 5 minutes.
_LONG_RUN_SECONDS = 30 * 60  # A startup probe ends the driver after 21 minutes.
_LOOP_RESTARTS, _LOOP_MARGIN_SECONDS = 3, 15
_ENDED_FROM_OUTSIDE = (0, 137, 143)
UNKNOWN_FIX = "no rule knows this failure; start from the lines quoted"
_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_NO_IMAGE = "not found|manifest unknown"
_PULL_REFUSED = re.compile(
    f"{_NO_IMAGE}|[Uu]nauthorized|[Ff]orbidden|denied|x509|dial tcp|no such host|invalid reference|not "
    "present with pull policy|no match for platform|failed to resolve .*failed to do request"
)
_NO_HANDLER = re.compile(
    r'no runtime for ".*" is configured|RuntimeHandler ".*" not supported|failed to find runtime handler'
)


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


def lingering(snapshot: Snapshot, pod: Obj, source: str = "") -> Standing | None:
    """For a pod that is known to be unwell, though nothing in it has ended. No wait ends early on this."""
    for status in statuses(pod):
        if "running" in status["state"]:
            said = f"{snapshot.log(pod, status)}\n{_probe(snapshot, pod, status['state']['running'])}"
            known = signatures.match(source or status["name"], said, running=True)
            if known:
                return _broken(pod, known[0].finding(_quote(pod, status, known[1])))
        elif status["state"].get("waiting") == {} and snapshot.age(pod) > STALLED_SECONDS:
            summary = "a container was created and never started, as when containerd restarts at that moment"
            seen = [_quote(pod, status, "waiting, with no reason given")]
            return _broken(pod, Finding("container-not-started", summary, "delete the pod", seen))
    return None


def looping(snapshot: Snapshot, pod: Obj, source: str = "") -> Standing | None:
    """A crash loop, caught while it runs: it has yet to outlive its last run. It may, so no wait ends early on this."""
    for status in statuses(pod):
        started, ended = status["state"].get("running", {}).get("startedAt"), _last_end(status)
        if (
            started
            and ended.get("exitCode")
            and ended.get("reason") != "Unknown"
            and _failures(status) > _LOOP_RESTARTS
            and snapshot.since(started) < _lasted(ended) + _LOOP_MARGIN_SECONDS
            and (not status.get("ready") or _lasted(ended) < STALLED_SECONDS)
        ):
            log = snapshot.log(pod, {**status, "previous": True})
            return _broken(pod, explain(pod, status, log, source, _probe(snapshot, pod, ended))[0])
    return None


def complaints(snapshot: Snapshot, pod: Obj) -> list[str]:
    """What its running containers, and their probes, have to say."""
    seen = []
    for status in (status for status in statuses(pod) if "running" in status["state"]):
        said = [*lines.complaints(snapshot.log(pod, status)), _probe(snapshot, pod, status["state"]["running"])]
        seen += [_quote(pod, status, line) for line in said if line]
    return seen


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
    seen = [_quote(pod, status, lines.shortened(refusal or messages[0]))]
    if status["name"] == "nvidia-driver-ctr" and re.search(_NO_IMAGE, refusal or ""):
        fix = "install the driver on the host, or use an OS and a driver.version that NVIDIA publishes"
        return _broken(pod, Finding("driver-image-missing", f"there is no driver image {status['image']}", fix, seen))
    # A pull that merely broke off is tried again, and the status stays as it is all through that try.
    return _broken(pod, _pull_failed(status["image"], seen), 0 if refusal else math.inf)


def explain(pod: Obj, status: Obj, log: str, source: str = "", probe: str = "") -> tuple[Finding, int]:
    """Why a container ended badly, and how many such ends make that lasting."""
    ended, source = _last_end(status), source or status["name"]
    reason, code = ended.get("reason", "Error"), ended.get("exitCode")
    log, starved = f"{log}\n{ended.get('message', '')}", reason == "OOMKilled"
    probe = probe if code in _ENDED_FROM_OUTSIDE and not starved else ""
    known = None if starved else signatures.match(source, log) or signatures.match(source, probe, running=True)
    if known:
        return known[0].finding(_quote(pod, status, known[1])), known[0].failures
    summary = f"the container {status['name']} ended with {reason}, exit code {code}"
    seen = [_quote(pod, status, line) for line in (*(lines.that_matter(log) or ["no log"]), probe) if line]
    fix = "raise its memory limit, under resources" if starved else UNKNOWN_FIX
    return Finding("unexplained-failure", summary, fix, seen), _UNKNOWN_FAILURES


def _exit(snapshot: Snapshot, pod: Obj, status: Obj, source: str) -> Standing | None:
    """A container that a probe stops can end with 0 each time. One that a reboot stopped ends with Unknown."""
    ended, waiting = _last_end(status), status["state"].get("waiting", {}).get("reason")
    failed = ended and (ended.get("exitCode") or waiting == "CrashLoopBackOff")
    rebooted = ended.get("reason") == "Unknown" and pod["status"].get("phase") != "Failed"
    if not failed or rebooted or "running" in status["state"] or waiting == "PodInitializing":
        return None
    cause, failures = explain(pod, status, snapshot.log(pod, status), source, _probe(snapshot, pod, ended))
    return _broken(pod, cause, 0 if _failures(status) >= failures else math.inf)


def _last_end(status: Obj) -> Obj:
    return status["state"].get("terminated") or status.get("lastState", {}).get("terminated") or {}


def _failures(status: Obj) -> int:
    """Restarts from before a long run say nothing about now."""
    return 1 if _lasted(_last_end(status)) > _LONG_RUN_SECONDS else int(status.get("restartCount", 0)) + 1


def _lasted(ended: Obj) -> float:
    """A container that could not start has a start in 1970."""
    start, end = (seconds_of(ended[key]) if ended.get(key) else 0 for key in ("startedAt", "finishedAt"))
    return end - start if start > 0 and end else 0


def _probe(snapshot: Snapshot, pod: Obj, run: Obj) -> str:
    """The last probe that failed since this run began."""
    failed = (event for event in snapshot.events_of(pod) if event["reason"] == "Unhealthy")
    fresh = (event for event in failed if (event.get("lastTimestamp") or "") >= (run.get("startedAt") or ""))
    return next((lines.shortened(" ".join(event["message"].split())) for event in fresh), "")


def recent_event(snapshot: Snapshot, pod: Obj, reason: str) -> Obj | None:
    event = next((event for event in snapshot.events_of(pod) if event["reason"] == reason), None)
    return event if event and snapshot.since(event.get("lastTimestamp")) < _OLD_EVENT_SECONDS else None


def _unstartable(pod: Obj, status: Obj) -> Standing | None:
    waiting = status["state"].get("waiting", {})
    if not waiting.get("reason", "").startswith("CreateContainer"):
        return None
    seen = [_quote(pod, status, lines.shortened(waiting.get("message", waiting["reason"])))]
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
    event = recent_event(snapshot, pod, "FailedCreatePodSandBox")
    has_sandbox = condition(pod, "PodReadyToStartContainers").get("status") == "True" or pod["status"].get("podIP")
    if event is None or has_sandbox:
        return None
    seen = [f"pod {name_of(pod)}: {lines.shortened(event['message'])}"]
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
    fix = (
        "run the role gpu_runtime on the node, or delete its toolkit pod if it has one; if the config already "
        "has the handler, restart containerd"
    )
    cause = Finding("runtime-not-configured", "the container runtime has no nvidia handler", fix, seen)
    return Standing("the runtime's nvidia handler", seen) if handler_on_its_way else _broken(pod, cause)


def _no_volume(snapshot: Snapshot, pod: Obj) -> Standing | None:
    event = recent_event(snapshot, pod, "FailedMount")
    if event is None or pod["status"].get("podIP") or not re.search("not found|hostPath type check", event["message"]):
        return None
    seen = [f"pod {name_of(pod)}: {lines.shortened(event['message'])}"]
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
    return f"pod {name_of(pod)}, {status['name']}: {line}"
