"""Small Kubernetes objects and host facts."""

from plugins.module_utils._host.model import Driver, HostFacts, Runtime, Toolkit
from plugins.module_utils._model.gpu import Gpu
from plugins.module_utils._plan.machine import Machine
from plugins.module_utils._release.site import Site
from plugins.module_utils._release.stored import Record

BINARY = "/usr/bin/nvidia-container-runtime"
NFD = {
    "feature.node.kubernetes.io/system-os_release.ID": "ubuntu",
    "feature.node.kubernetes.io/system-os_release.VERSION_ID": "24.04",
}
NFD_GPU = {**NFD, "feature.node.kubernetes.io/pci-10de.present": "true"}


def node(name="gpu-1", labels=None, taints=(), gpus=None, runtime="containerd://2.1.4", address="10.0.0.1", ready=True):
    resources = gpus if isinstance(gpus, dict) else {} if gpus is None else {"nvidia.com/gpu": str(gpus)}
    return {
        "metadata": {"name": name, "uid": name, "labels": dict(labels or {})},
        "spec": {"taints": [dict(zip(("key", "value", "effect"), taint, strict=True)) for taint in taints]},
        "status": {
            "addresses": [{"type": "InternalIP", "address": address}],
            "allocatable": dict(resources),
            "capacity": dict(resources),
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "nodeInfo": {"containerRuntimeVersion": runtime, "kernelVersion": "6.8.0-45-generic"},
        },
    }


def machine(name="gpu-1", driver="none", toolkit="none", cdi=True, platform="standard", os="ubuntu24.04", **more):
    runtime = Runtime("containerd", handlers={"runc": "runc"}, default="runc", cdi=cdi)
    own = Toolkit(toolkit, BINARY if toolkit == "host" else None)
    return Machine(
        name, node(name, **more), HostFacts([Gpu("0000:10:00.0")], Driver(driver), own, runtime, platform, os, [])
    )


def site(*nodes, daemonsets=(), release=None):
    by_name = {item["metadata"]["name"]: item for item in nodes}
    return Site(by_name, list(daemonsets), None, "gpu-operator", "gpu-operator", None, release, Record())


def daemonset(name, image="image:1", namespace="gpu-operator", **spec):
    return {
        "metadata": {"name": name, "namespace": namespace, "uid": name, "generation": 1},
        "spec": {"template": {"spec": {"containers": [{"name": "main", "image": image}], **spec}}},
        "status": {"observedGeneration": 1},
    }
