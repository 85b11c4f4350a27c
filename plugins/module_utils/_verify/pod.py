"""The pod that proves a node, and what the cluster wants of it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from .._cluster import nodes
from .._cluster.objects import OURS, Obj, annotations_of, name_of, search, selector_for
from .._values.plugin import version_of

LABELS = {**OURS, "app.kubernetes.io/name": "gpu-verify"}
SELECTOR = selector_for(LABELS)
NODE_NOTE = "gpuops.bringup/node"
TEST = "node-test"
_NOBODY = 65534
_PLAIN_CDI = (0, 18, 0)  # Earlier device plugins ask for CDI devices in a way that only NVIDIA's runtime reads.
# The termination message brings the output along with the pod's status, which saves a request for each container.
_SCRIPT = (
    "out=`nvidia-smi -L 2>&1; nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null; "
    '"$@" 2>&1`; code=$?; echo "$out"; echo "$out" >/dev/termination-log; exit $code'
)
# Where NVIDIA's sample images have had their program, newest first.
_SAMPLE = "for at in /cuda-samples/sample /tmp/sample /tmp/vectorAdd; do [ -x $at ] && break; done; set -- $at; "


@dataclass(frozen=True)
class Template:
    """What all pods of one round share."""

    namespace: str
    image: str
    command: Sequence[str]
    pull_secrets: Sequence[str]
    seconds: int
    policy: Obj | None
    classes: Sequence[Obj] = ()
    priority_class: str | None = None
    user: int = _NOBODY
    every_slice: bool = False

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
    """Of an image that is not NVIDIA's, and has no command named, only the entrypoint can be run."""
    known = template.command or "cuda-sample" in template.image
    script = _SCRIPT if template.command else _SAMPLE + _SCRIPT
    command = {"command": ["sh", "-c", script, "vectoradd", *template.command]} if known else {}
    return [
        {"name": f"vectoradd-{index}", "image": template.image, **command, "resources": {"limits": {resource: 1}}}
        for index, resource in enumerate(resources)
    ]


def node_test(test: Mapping[str, Any], limits: Mapping[str, int]) -> list[Obj]:
    """NCCL needs more shared memory than a container has by default."""
    mounts = [{"name": "shm", "mountPath": "/dev/shm"}]
    own = {"image": test["image"], "command": test["command"], "resources": {"limits": dict(limits)}}
    return [{"name": TEST, **own, "volumeMounts": mounts}]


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
