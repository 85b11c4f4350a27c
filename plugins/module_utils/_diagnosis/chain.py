"""Follow a node's chain, from the operator's pod to allocatable GPUs, as far as its first broken link."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from .._cluster import nodes
from .._cluster.hardware import labelled_driver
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
from .._release.operands import CHAIN, DRIVER, EXPORTER, PLUGIN, TOOLKIT, VALIDATOR, Operand
from .._upgrade.marks import keeps_driver_pod
from . import pods
from .layers import driver, operator
from .snapshot import ONE_SHOT_VALIDATORS, Snapshot, Standing, seconds_of

NO_GPU_NODES = Finding(
    "no-gpu-nodes",
    "no node is known to have a GPU",
    "check that `lspci -d 10de:` shows one on the hosts, and that NFD runs on them",
)
# A runtime restart can make a node NotReady for a moment, and the operator retries its own errors.
_PATIENCE = 120
_REFUSED_SECONDS = 8
_TOOLKIT_SECONDS = 30
_HOST_ENGINE = f"{nodes.DEPLOY}dcgm"


def candidates(snapshot: Snapshot) -> list[str]:
    """The nodes that have a GPU, and those of which NFD is about to tell. Before NFD has a pod, that is all of them."""
    nfd_started = any(nodes.has_gpu(node) is not None for node in snapshot.nodes.values())
    return [
        name
        for name, node in snapshot.nodes.items()
        if not nodes.operands_off(node)
        and (nodes.has_gpu(node) or (nodes.has_gpu(node) is None and (not nfd_started or nfd_at_work(snapshot, name))))
    ]


def nfd_at_work(snapshot: Snapshot, name: str) -> bool:
    return is_ready(snapshot.nodes[name]) and any(not pods.trouble(snapshot, pod) for pod in nfd_pods(snapshot, name))


def standing(snapshot: Snapshot, name: str) -> Standing:
    node = snapshot.nodes.get(name)
    if node is None:
        return Standing("the Node to exist", cause=nodes.not_found(name))
    first = next(filter(None, _links(snapshot, node)), Standing())
    if first.waiting and not first.cause:  # An image that is refused need not wait for its turn.
        pulls = (
            pods.pull_failure(snapshot, pod, status)
            for pod in _current_pods(snapshot, name)
            for status in pods.statuses(pod)
        )
        return next((pull for pull in pulls if pull and not pull.patience), first)
    return first


def lingering(snapshot: Snapshot, node: Obj) -> Standing | None:
    """For a node that is not ready, a container that runs and gets nowhere. It may yet, so no wait ends early.

    A plugin counts as unwell while the node advertises nothing, and NFD while the node has none of its labels.
    """
    name = name_of(node)
    idle = [] if nodes.allocatable(node) else snapshot.plugins_on(name)
    mute = nfd_pods(snapshot, name) if nodes.has_gpu(node) is None else []
    for pod in snapshot.operands_on(name):
        unwell = not is_ready(pod) or pod in idle or pod in mute
        found = pods.looping(snapshot, pod) or (pods.lingering(snapshot, pod) if unwell else None)
        if found:
            return found
    cause = driver.missing(snapshot, node) or next(filter(None, (_unregistered(snapshot, pod) for pod in idle)), None)
    return Standing(cause.summary, cause.evidence, cause) if cause else None


def nfd_pods(snapshot: Snapshot, name: str) -> list[Obj]:
    return list(filter(None, (_pod_of(snapshot, item, name) for item in snapshot.nfd_workers)))


def _unregistered(snapshot: Snapshot, pod: Obj) -> Finding | None:
    if not is_ready(pod) or snapshot.age(pod) < pods.STALLED_SECONDS:
        return None
    summary, seen = "the device plugin runs, and the node advertises no GPU", pods.complaints(snapshot, pod)
    if seen:
        return Finding("unexplained-failure", summary, pods.UNKNOWN_FIX, seen)
    fix = "delete its pod, so that it registers anew, as it must after a second plugin is removed"
    return Finding("gpus-not-allocatable", summary, fix, [f"pod {name_of(pod)}"])


def driver_version(snapshot: Snapshot, name: str) -> str | None:
    """From the tag of a driver pod that is ready, or else from GPU feature discovery."""
    for pod in snapshot.pods_on(name):
        image = search("spec.containers[?name=='nvidia-driver-ctr'].image | [0]", pod) if is_ready(pod) else None
        version = (image or "").rpartition(":")[2].partition("-")[0]
        if "." in version:
            return str(version)
    return labelled_driver(snapshot.nodes[name]) if name in snapshot.nodes else None


def _links(snapshot: Snapshot, node: Obj) -> Iterator[Standing | None]:
    down = nodes.not_ready(node)
    yield Standing("the node to be Ready", cause=down, patience=_PATIENCE) if down else None
    for pod in snapshot.services:
        starting = pod["status"].get("phase") != "Running"
        yield pods.trouble(snapshot, pod) or (Standing("the operator's own pods to start") if starting else None)
    yield _labelled(snapshot, node)
    spec = snapshot.policy.get("spec", {})
    for operand in CHAIN:
        found = _operand(snapshot, node, operand) if operand.enabled(spec) else None
        yield _behind_the_validator(snapshot, node, found) if found and operand is VALIDATOR else found
        if operand is TOOLKIT:
            yield operator.mig(snapshot, node)
        if operand is PLUGIN and not nodes.allocatable(node):
            yield Standing("the kubelet to advertise the GPUs")


def _behind_the_validator(snapshot: Snapshot, node: Obj, found: Standing) -> Standing:
    """Its last steps only wait: for a pod that they start, and for the device plugin."""
    mine = snapshot.pods_on(name_of(node))
    validators = selected_by(snapshot, node, VALIDATOR.label)
    step = search("[0].status.initContainerStatuses[?!ready].name | [0]", validators)
    if step not in ("cuda-validation", "plugin-validation"):
        return found
    started = (pods.trouble(snapshot, pod) for pod in mine if labels_of(pod).get("app") in ONE_SHOT_VALIDATORS)
    plugin = _operand(snapshot, node, PLUGIN) if step == "plugin-validation" else None
    return next((item for item in (plugin, *started) if item and item.cause), found)


def _labelled(snapshot: Snapshot, node: Obj) -> Standing | None:
    labels = labels_of(node)
    if labels.get(f"{nodes.GPU}.present") == "true":
        return None
    if nodes.has_gpu(node) is False:
        fix = "check `lspci -d 10de:` on the host, and that NFD's pci source is on"
        cause = Finding(
            "gpu-not-labelled",
            "NFD sees no NVIDIA device on the node",
            fix,
            [f"node {name_of(node)} has no pci-10de label"],
        )
        return Standing("NFD to find a GPU", cause=cause, patience=_PATIENCE)
    if any(key.startswith(nodes.NFD) for key in labels):
        return _operator(snapshot, "to label the node")
    return nfd_standing(snapshot, node)


def nfd_standing(snapshot: Snapshot, node: Obj) -> Standing:
    setting = "node-feature-discovery.worker.tolerations"
    workers = (_daemonset(snapshot, node, item, "NFD", setting) for item in snapshot.nfd_workers)
    return next(filter(None, workers), Standing("NFD to label the node"))


def _operator(snapshot: Snapshot, task: str) -> Standing:
    error = condition(snapshot.policy, "Error") if snapshot.policy else {}
    seen = [f"ClusterPolicy {name_of(snapshot.policy)}: {error['message']}"] if error.get("message") else []
    cause = Finding(
        "operator-reconcile-failed", "the operator cannot carry out its ClusterPolicy", "clear the cause quoted", seen
    )
    return Standing(
        f"the operator {task}", seen, cause if error.get("reason") == "ReconcileFailed" else None, _PATIENCE
    )


def _operand(snapshot: Snapshot, node: Obj, operand: Operand) -> Standing | None:
    labels = labels_of(node)
    state = labels.get(operand.label)
    if state is None:
        return _operator(snapshot, "to label the node")
    if state.startswith("paused"):
        return Standing(f"the {operand.title}, which is {state}")
    if state != "true":  # The user turned it off here, or the host has its own driver.
        return None
    fitting = [
        item
        for item in snapshot.daemonsets
        if operand.runs(item) and pod_spec(item)["nodeSelector"].items() <= labels.items()
    ]
    if not fitting:
        unselected = driver.unselected(snapshot, node) if operand is DRIVER else None
        if unselected:
            return Standing("an NVIDIADriver", cause=unselected, patience=_REFUSED_SECONDS)
        return _operator(snapshot, f"to deploy the {operand.title}")
    return next(
        filter(
            None,
            (_daemonset(snapshot, node, item, f"the {operand.title}", "daemonsets.tolerations") for item in fitting),
        ),
        None,
    )


def _daemonset(snapshot: Snapshot, node: Obj, daemonset: Obj, title: str, setting: str) -> Standing | None:
    if _is_stale(snapshot, daemonset):
        return _operator(snapshot, f"to update {title}")
    pod = _pod_of(snapshot, daemonset, name_of(node))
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
    overdue = _after_start_of(toolkits, [refusal.get("lastTimestamp")], _PATIENCE)
    found = pods.trouble(snapshot, pod, handler_on_its_way=toolkit_here and not overdue)
    if found and EXPORTER.runs(daemonset):
        return _host_engine(snapshot, node, pod) or found
    if found and found.cause and found.cause.code.startswith("runtime-not-"):
        # The toolkit's pod counts as ready before it has finished, and all pods behind it share its fault.
        stopped = [
            item
            for item in _current_pods(snapshot, name_of(node))
            if item["spec"].get("runtimeClassName") and not is_ready(item)
        ]
        hope = toolkit_here and not overdue and not _after_start_of(toolkits, _tries(pod), _TOOLKIT_SECONDS)
        return replace(found, patience=max(found.patience, _PATIENCE if hope else 0), pods=stopped or [pod])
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
        return Standing(f"a pod of {title}", seen, cause, _REFUSED_SECONDS if by_policy else _PATIENCE)
    return Standing(f"a pod of {title}")


def _pod_of(snapshot: Snapshot, daemonset: Obj, node: str) -> Obj | None:
    return next(
        (pod for pod in snapshot.pods_on(node) if owner_of(pod).get("uid") == daemonset["metadata"]["uid"]), None
    )


def _current_pods(snapshot: Snapshot, node: str) -> list[Obj]:
    """The node's operand pods, less those that are about to be replaced."""
    operands = [
        item
        for item in snapshot.daemonsets
        if any(operand.runs(item) for operand in CHAIN) and not _is_stale(snapshot, item)
    ]
    found = ((item, _pod_of(snapshot, item, node)) for item in operands)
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
