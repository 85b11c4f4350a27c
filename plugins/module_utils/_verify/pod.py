"""The pod that proves a node, and what the cluster wants of it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Mapping, Sequence

from .._cluster import nodes
from .._cluster.objects import OURS, Obj, annotations_of, name_of, search, selector_for
from .._values.plugin import version_of
from .output import SCRIPT
from .settings import OwnTest

LABELS = {**OURS, "app.kubernetes.io/name": "gpu-verify"}
SELECTOR = selector_for(LABELS)
NODE_NOTE = "gpuops.bringup/node"
TEST = "node-test"
_NOBODY = 65534
_PLAIN_CDI = (0, 18, 0)  # Earlier device plugins ask for CDI devices in a way that only NVIDIA's runtime reads.
# Where NVIDIA's sample images have had their program, newest first.
_SAMPLE = "for at in /cuda-samples/sample /tmp/sample /tmp/vectorAdd; do [ -x $at ] && break; done; set -- $at; "


@dataclass(frozen=True)
class Template:
    """What all pods on one node share."""

    namespace: str
    image: str
    command: Sequence[str]
    pull_secrets: Sequence[str]
    seconds: int
    policy: Obj | None
    classes: Sequence[Obj] = ()
    priority_class: str | None = None
    user: int = _NOBODY

    @property
    def knows_program(self) -> bool:
        """Of an image that is not NVIDIA's, and has no command named, only the entrypoint can be run."""
        return bool(self.command) or "cuda-sample" in self.image

    def runtime_class(self, node: Obj) -> str | None:
        """With CDI, ordinary pods need none. Docker has no handlers, nor has CRI-O from the operator's toolkit."""
        name = search("spec.operator.runtimeClass", self.policy) or "nvidia"
        runtime, spec = nodes.runtime_of(node), search("spec", self.policy) or {}
        by_hook = runtime == "crio" and self.policy and search("spec.toolkit.enabled", self.policy) is not False
        by_cdi = search("cdi.enabled", spec) and (version_of(spec) or _PLAIN_CDI) >= _PLAIN_CDI
        needless = by_cdi or by_hook or runtime == "docker"
        return name if not needless and name in map(name_of, self.classes) else None


def lowest_priority(classes: Sequence[Obj]) -> str | None:
    """The class with which a pod can preempt no other, if that takes one."""
    usual = next((item["value"] for item in classes if item.get("globalDefault")), 0)
    lowest = min(classes, key=lambda item: int(item["value"]), default=None)
    return name_of(lowest) if lowest and lowest["value"] < usual else None


def user_in(namespace: Obj | None) -> int:
    """OpenShift gives each namespace a range of its own."""
    first = annotations_of(namespace).get("openshift.io/sa.scc.uid-range", "").partition("/")[0] if namespace else ""
    return int(first) if first.isdigit() else _NOBODY


def vectoradds(template: Template, resources: Sequence[str]) -> list[Obj]:
    script = SCRIPT if template.command else _SAMPLE + SCRIPT
    command = {"command": ["sh", "-c", script, "vectoradd", *template.command]} if template.knows_program else {}
    return [
        {"name": f"vectoradd-{index}", "image": template.image, **command, "resources": {"limits": {resource: 1}}}
        for index, resource in enumerate(resources)
    ]


def node_test(test: OwnTest, limits: Mapping[str, int], name: str = TEST) -> Obj:
    """NCCL needs more shared memory than a container has by default."""
    own = {"image": test.image, "command": test.command, "resources": {"limits": dict(limits)}}
    return {"name": name, **own, "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}


def slice_tests(template: Template, test: OwnTest, slices: Sequence[tuple[str, str]]) -> list[Obj]:
    """The test once on each device. `slices` are the resources that reached them all, each with the device it got.

    A further slice of a device is taken by vectoradd, so that the plugin moves on to the next device as it did then.
    """
    containers = vectoradds(template, [resource for resource, _ in slices])
    firsts = {device: index for index, (_, device) in reversed(list(enumerate(slices)))}.values()
    for index in firsts:
        containers[index] = node_test(test, {slices[index][0]: 1}, f"{TEST}-{index}" if index else TEST)
    return containers[: max(firsts) + 1]


def manifest(template: Template, node: Obj, containers: Sequence[Obj], run_id: str) -> Obj:
    name = name_of(node)
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    this_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    return {
        "metadata": {
            "name": f"gpu-verify-{hashlib.sha256(name.encode()).hexdigest()[:12]}-{run_id}",
            "namespace": template.namespace,
            "labels": {**LABELS, "sidecar.istio.io/inject": "false"},
            "annotations": {NODE_NOTE: name, "linkerd.io/inject": "disabled"},
        },
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": template.seconds,  # If this run is killed, the GPUs still come free.
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "priorityClassName": template.priority_class,
            "runtimeClassName": template.runtime_class(node),
            "imagePullSecrets": [{"name": secret} for secret in template.pull_secrets],
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [this_node]}}
            },
            "tolerations": [nodes.toleration_for(taint) for taint in (*nodes.lasting_taints(node), cordon)],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": template.user,
                "runAsGroup": template.user,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{**container, "securityContext": confined} for container in containers],
            "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}] * (containers[0]["name"] == TEST),
        },
    }


def example(template: Template, node: Obj) -> Obj:
    """What a user's pod needs to get a GPU here, as the pod that has just passed had it."""
    return {
        "image": template.image,
        "resource": min(name for name, count in nodes.gpu_resources(node).items() if count),
        "runtime_class": template.runtime_class(node),
        "tolerations": [nodes.toleration_for(taint) for taint in nodes.lasting_taints(node)],
        "pull_secrets": list(template.pull_secrets),
    }
