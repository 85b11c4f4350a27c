"""What a Node object says about its GPUs and taints."""

from __future__ import annotations

import re
from typing import Iterable

from .._findings import Finding
from .objects import Obj, condition, is_ready, labels_of, name_of

GPU = "nvidia.com/gpu"
DEPLOY = "nvidia.com/gpu.deploy."
NFD = "feature.node.kubernetes.io/"
_GPU_RESOURCE = re.compile(r"nvidia\.com/(gpu|mig-.+?)(\.shared)?")
_NFD_GPU_LABELS = tuple(f"{NFD}pci-{kind}10de.present" for kind in ("", "0300_", "0302_"))
# Taints that Kubernetes and autoscalers set for a passing condition.
_PASSING = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cilium.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
)


def is_gpu_resource(name: str) -> bool:
    return bool(_GPU_RESOURCE.fullmatch(name))


def gpu_resources(node: Obj, field: str = "allocatable") -> dict[str, int]:
    amounts = node.get("status", {}).get(field) or {}
    return {name: quantity(text) for name, text in amounts.items() if is_gpu_resource(name)}


def quantity(text: str) -> int:
    """The API server writes 1000 as 1k."""
    return int(str(text).replace("k", "000"))


def allocatable(node: Obj) -> int:
    return sum(gpu_resources(node).values())


def capacity(node: Obj) -> int:
    """Of the resources that it offers. One that was renamed keeps its capacity for five minutes."""
    offered = gpu_resources(node)
    return sum(
        count
        for name, count in gpu_resources(node, "capacity").items()
        if offered.get(name) or not any(offered.values())
    )


def has_gpu(node: Obj) -> bool | None:
    """None if neither NFD nor a device plugin has looked."""
    labels = labels_of(node)
    if any(labels.get(name) == "true" for name in (*_NFD_GPU_LABELS, f"{GPU}.present")):
        return True
    if any(gpu_resources(node, "capacity").values()) or any(re.match(rf"{NFD}pci-.*10de", name) for name in labels):
        return True
    return False if f"{NFD}system-os_release.ID" in labels else None


def is_cordoned(node: Obj) -> bool:
    return bool(node["spec"].get("unschedulable"))


def operands_off(node: Obj) -> bool:
    return labels_of(node).get(f"{DEPLOY}operands") == "false"


def runtime_of(node: Obj) -> str:
    """containerd, docker or crio."""
    return str(node["status"]["nodeInfo"]["containerRuntimeVersion"]).partition(":")[0].replace("-", "")


def os_tag(node: Obj) -> str | None:
    labels = labels_of(node)
    return "".join(labels.get(f"{NFD}system-os_release.{key}", "") for key in ("ID", "VERSION_ID")) or None


def lasting_taints(node: Obj) -> list[Obj]:
    taints = node["spec"].get("taints") or ()
    return [
        taint for taint in taints if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_PASSING)
    ]


def untolerated(node: Obj, tolerations: Iterable[Obj] | None) -> list[Obj]:
    known = list(tolerations or ())
    return [taint for taint in lasting_taints(node) if not any(_tolerates(item, taint) for item in known)]


def toleration_for(taint: Obj) -> Obj:
    return {"key": taint["key"], "operator": "Exists", "effect": taint["effect"]}


def taint_not_tolerated(node: Obj, taints: list[Obj], what: str, setting: str) -> Finding:
    seen = [f"node {name_of(node)}: taint {item['key']}={item.get('value', '')}:{item['effect']}" for item in taints]
    entries = ", ".join(f"{{key: {item['key']}, operator: Exists, effect: {item['effect']}}}" for item in taints)
    return Finding(
        "node-taint-not-tolerated",
        f"a taint keeps {what} off the node",
        f"add {entries} to {setting}",
        seen,
        name_of(node),
    )


def not_ready(node: Obj) -> Finding | None:
    if is_ready(node):
        return None
    seen = f"node {name_of(node)}: {condition(node, 'Ready').get('message', 'no Ready condition')}"
    return Finding(
        "node-not-ready",
        "the node is not Ready",
        "check its kubelet and network, then run again",
        [seen],
        name_of(node),
    )


def not_found(name: str) -> Finding:
    fix = (
        "join the host to the cluster; or set gpu_node_name to its name in `kubectl get nodes`; or check the kubeconfig"
    )
    return Finding("node-not-found", "the cluster has no such Node", fix, node=name)


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    return (
        (toleration.get("key") or taint["key"]) == taint["key"]
        and (toleration.get("effect") or taint["effect"]) == taint["effect"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )
