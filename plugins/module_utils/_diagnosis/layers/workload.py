"""A user's own pod: what it asks for, against what the cluster has."""

from __future__ import annotations

from collections import Counter

from ..._cluster import nodes
from ..._cluster.objects import Obj, condition, full_name, is_finished, labels_of, name_of, search
from ..._cluster.requests import gpus_held
from ..._findings import Finding, listed
from ..signature import ANY, CUDA, Signature
from ..snapshot import Snapshot

SIGNATURES = (
    Signature(
        "driver-too-old",
        ANY,
        "unsatisfied condition: cuda|forward compatibility was attempted|NVIDIA driver on your system is too "
        "old|PTX was compiled with an unsupported toolchain",
        "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=11.0",
        "the driver is too old for the image's CUDA",
        "upgrade the driver, which interrupts work; or use an image with an older CUDA",
    ),
    Signature(
        "image-lacks-gpu-code",
        CUDA,
        "no kernel image is available",
        "CUDA error: no kernel image is available for execution on the device",
        "the image was not built for this generation of GPU",
        "use an image built for the GPU's compute capability",
    ),
    Signature(
        "image-wrong-architecture",
        ANY,
        "exec format error",
        "exec format error",
        "the image is for another CPU architecture",
        "use an image built for the node's architecture",
    ),
    Signature(
        "gpu-out-of-memory",
        CUDA,
        "CUDA (error: )?out of memory|error code out of memory",
        "CUDA out of memory",
        "the GPU's memory is used up",
        "ask less of it; with time-slicing, other pods share that memory",
    ),
    Signature(
        "pod-admission-failed",
        "kubelet",
        "maximum request size for shared resources",
        "maximum request size for shared resources is 1; found 2",
        "a shared GPU can be asked for only one slice at a time",
        "set the limit to 1",
    ),
    Signature(
        "pod-admission-failed",
        "kubelet",
        "no healthy devices present|requested number of devices unavailable",
        "Allocate failed due to no healthy devices present",
        "the kubelet had no healthy GPU for the pod, as just after a reboot",
        "delete the pod, and let a controller make a new one; drain nodes before a reboot",
    ),
)


def requests_no_gpu(snapshot: Snapshot, pod: Obj, evidence: list[str]) -> Finding:
    offered = sorted(
        {name for node in snapshot.nodes.values() for name, count in nodes.gpu_resources(node).items() if count}
    )
    fix = f"give its container resources.limits: {{{(offered or [nodes.GPU])[0]}: 1}}"
    return Finding(
        "pod-requests-no-gpu",
        "the pod asks for no GPU, so it gets none",
        fix,
        [f"pod {full_name(pod)} has no GPU limit", *evidence],
    )


def lacks_runtime_class(snapshot: Snapshot, pod: Obj, cause: Finding) -> Finding | None:
    """The node's plugin works, so its runtime can inject: this pod did not ask it to."""
    classes = [name_of(item) for item in snapshot.all("RuntimeClass") if item.get("handler", "").startswith("nvidia")]
    facts = snapshot.hosts.get(pod["spec"].get("nodeName"))
    by_default = search("spec.cdi.enabled", snapshot.policy) or (facts and facts.runtime.default == "nvidia")
    if cause.code != "runtime-not-injecting" or pod["spec"].get("runtimeClassName") or by_default or not classes:
        return None
    summary = "the pod names no runtime class, and the node's default runtime does not inject the driver"
    return Finding("pod-lacks-runtime-class", summary, f"set runtimeClassName: {min(classes)}", cause.evidence)


def unscheduled(snapshot: Snapshot, pod: Obj) -> Finding | None:
    """Narrow the nodes down as the scheduler does. None if GPUs are not what holds it up."""
    resource, amount = gpus_held(pod).most_common(1)[0]
    seen = [f"pod {full_name(pod)}: {condition(pod, 'PodScheduled').get('message', 'not scheduled yet')}"]
    amounts = {name: +Counter(nodes.gpu_resources(node)) for name, node in snapshot.nodes.items()}
    offering = [name for name, offered in amounts.items() if offered[resource]]
    others = sorted({name for offered in amounts.values() for name in offered})
    if not offering and others:
        return Finding(
            "gpu-resource-renamed",
            f"no node offers {resource}; their GPUs go by {', '.join(others)}",
            f"ask for {others[0]}",
            seen,
        )
    if not offering:
        return Finding(
            "gpus-not-allocatable",
            "no node advertises a GPU",
            "clear the cause above, or bring the nodes up with gpuops.bringup.site",
            seen,
        )
    selected = [
        name
        for name in offering
        if (pod["spec"].get("nodeSelector") or {}).items() <= labels_of(snapshot.nodes[name]).items()
    ]
    if not selected:
        return Finding(
            "pod-selects-no-gpu-node",
            "the pod's nodeSelector fits no node that has GPUs",
            "correct it",
            [*seen, f"GPUs are on {listed(offering)}"],
        )
    taints = {name: nodes.untolerated(snapshot.nodes[name], pod["spec"].get("tolerations")) for name in selected}
    if all(taints.values()):
        found = nodes.taint_not_tolerated(
            snapshot.nodes[selected[0]], taints[selected[0]], "the pod", "the pod's tolerations"
        )
        return Finding(
            "pod-taint-not-tolerated",
            "a taint keeps the pod off every node that has GPUs",
            found.fix,
            [*seen, *found.evidence],
        )
    open_to_it = [name for name in selected if not taints[name]]
    most = max(amounts[name][resource] for name in open_to_it)
    if amount > most:
        return Finding(
            "pod-requests-too-many-gpus",
            f"the pod asks for {amount} GPUs, and no node has more than {most}",
            "ask for fewer, in several pods",
            seen,
        )
    holders = {
        name: [other for other in snapshot.pods_on(name) if gpus_held(other)[resource] and not is_finished(other)]
        for name in open_to_it
    }
    if any(
        amounts[name][resource] - sum(gpus_held(other)[resource] for other in holders[name]) >= amount
        for name in open_to_it
    ):
        return None
    seen += [
        f"pod {full_name(other)} holds {gpus_held(other)[resource]} on {name}"
        for name in open_to_it
        for other in holders[name]
    ]
    return Finding("gpus-all-taken", "other pods hold the GPUs", "wait for them, or share GPUs by time-slicing", seen)
