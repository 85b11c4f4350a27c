"""Follow a node's chain, from the operator's pod to allocatable GPUs, as far as its first broken link."""

from __future__ import annotations

from typing import Iterator

from .._cluster import nodes
from .._cluster.hardware import labelled_driver
from .._cluster.objects import (
    Obj,
    is_ready,
    labels_of,
    name_of,
    pod_spec,
    search,
)
from .._findings import Finding
from .._release.operands import CHAIN, DRIVER, PLUGIN, TOOLKIT, VALIDATOR, Operand
from . import daemonsets, pods
from .daemonsets import PATIENCE, REFUSED_SECONDS
from .layers import driver, operator
from .snapshot import ONE_SHOT_VALIDATORS, Snapshot, Standing

NO_GPU_NODES = Finding(
    "no-gpu-nodes",
    "no node is known to have a GPU",
    "check that `lspci -d 10de:` shows one on the hosts, and that NFD runs on them",
)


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
            for pod in daemonsets.current_pods(snapshot, name)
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
    return list(filter(None, (daemonsets.pod_of(snapshot, item, name) for item in snapshot.nfd_workers)))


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
    yield Standing("the node to be Ready", cause=down, patience=PATIENCE) if down else None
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
    validators = daemonsets.selected_by(snapshot, node, VALIDATOR.label)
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
        return Standing("NFD to find a GPU", cause=cause, patience=PATIENCE)
    if any(key.startswith(nodes.NFD) for key in labels):
        return daemonsets.awaits_operator(snapshot, "to label the node")
    return nfd_standing(snapshot, node)


def nfd_standing(snapshot: Snapshot, node: Obj) -> Standing:
    setting = "node-feature-discovery.worker.tolerations"
    workers = (daemonsets.standing(snapshot, node, item, "NFD", setting) for item in snapshot.nfd_workers)
    return next(filter(None, workers), Standing("NFD to label the node"))


def _operand(snapshot: Snapshot, node: Obj, operand: Operand) -> Standing | None:
    labels = labels_of(node)
    state = labels.get(operand.label)
    if state is None:
        return daemonsets.awaits_operator(snapshot, "to label the node")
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
            return Standing("an NVIDIADriver", cause=unselected, patience=REFUSED_SECONDS)
        return daemonsets.awaits_operator(snapshot, f"to deploy the {operand.title}")
    return next(
        filter(
            None,
            (
                daemonsets.standing(snapshot, node, item, f"the {operand.title}", "daemonsets.tolerations")
                for item in fitting
            ),
        ),
        None,
    )
