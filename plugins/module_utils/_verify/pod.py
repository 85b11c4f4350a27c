"""The pod that proves a node: one vectoradd container for each free GPU."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Sequence

from .._cluster import nodes
from .._cluster.objects import OURS, Obj, labels_of, name_of, search

LABELS = {**OURS, "app.kubernetes.io/name": "gpu-verify"}
SELECTOR = ",".join(f"{key}={value}" for key, value in LABELS.items())
NODE_NOTE = "gpuops.bringup/node"
_NOBODY = 65534


@dataclass(frozen=True)
class Template:
    """What all pods of one round share."""

    run_id: str
    namespace: str
    image: str
    pull_secrets: Sequence[str]
    runtime_class: str | None
    seconds: int


@dataclass(frozen=True)
class Share:
    """`resources` has an entry for each container. `wanted` is how many there would be on an idle node."""

    resources: list[str]
    wanted: int
    whole: bool


def runtime_class(policy: Obj | None, classes: Sequence[Obj]) -> str | None:
    """With CDI, ordinary pods need no class, and the class would hide a runtime that has CDI off."""
    name = search("spec.operator.runtimeClass", policy) or "nvidia"
    return name if not search("spec.cdi.enabled", policy) and name in map(name_of, classes) else None


def share(node: Obj, taken: Counter[str], known_gpus: int | None) -> Share:
    """A slice says nothing about which GPU it is on, so of each sliced resource only one is tested."""
    offered, labels = +Counter(nodes.gpu_resources(node)), labels_of(node)
    whole = (
        list(offered) in ([], [nodes.GPU])
        and labels.get(f"{nodes.GPU}.replicas", "1") in ("0", "1")
        and "-MIG-" not in labels.get(f"{nodes.GPU}.product", "")
        and offered[nodes.GPU] <= (known_gpus or offered[nodes.GPU])
    )
    free = offered - taken
    return Share(list(free.elements()), offered[nodes.GPU], whole) if whole else Share(list(free), len(offered), whole)


def manifest(template: Template, node: Obj, resources: Sequence[str]) -> Obj:
    name = name_of(node)
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    this_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    return {
        "metadata": {
            "name": f"gpu-verify-{hashlib.sha256(name.encode()).hexdigest()[:12]}-{template.run_id}",
            "namespace": template.namespace,
            "labels": {**LABELS, "sidecar.istio.io/inject": "false"},
            "annotations": {NODE_NOTE: name, "linkerd.io/inject": "disabled"},
        },
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": template.seconds,  # If this run is killed, the GPUs still come free.
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "runtimeClassName": template.runtime_class,
            "imagePullSecrets": [{"name": secret} for secret in template.pull_secrets],
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [this_node]}}
            },
            "tolerations": [nodes.toleration_for(taint) for taint in (*nodes.lasting_taints(node), cordon)],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _NOBODY,
                "runAsGroup": _NOBODY,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [
                {
                    "name": f"vectoradd-{index}",
                    "image": template.image,
                    "resources": {"limits": {resource: 1}},
                    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
                }
                for index, resource in enumerate(resources)
            ],
        },
    }
