"""Which pods use a GPU, by any means: a device plugin's resource, a DRA claim, or NVIDIA's runtime alone."""

from __future__ import annotations

import re
from typing import Any, Collection, Dict, Iterable

Obj = Dict[str, Any]
RESOURCE, CLAIM, RUNTIME = "resource", "claim", "runtime"
# Whole, shared and MIG; for virtual machines, by model in capitals. Network cards under this prefix have other names.
_GPU_RESOURCE = re.compile(r"nvidia\.com/(p?gpu|mig-|[A-Z])|deviceclass\.resource\.kubernetes\.io/.*\.nvidia\.com$")
_NO_DEVICE = ("", "void", "none")
_AGENTS = ("DaemonSet", "Node", "ClusterPolicy")  # Their pods watch or validate GPUs, and come back by themselves.


def gpu_use(pod: Obj, harmless_claims: Collection[tuple[str, str]] = ()) -> str | None:
    """How the pod gets at a GPU, if it does. A claim counts unless it is known to hold none."""
    spec, namespace = pod["spec"], pod["metadata"].get("namespace", "")
    containers = [*spec.get("initContainers", ()), *spec["containers"]]
    amounts = (item.get("resources", {}).get(side) or {} for item in containers for side in ("limits", "requests"))
    if any(_GPU_RESOURCE.match(name) and str(count) != "0" for some in amounts for name, count in some.items()):
        return RESOURCE
    if any((namespace, name) not in harmless_claims for name in claim_names(pod)):
        return CLAIM
    if any(owner["kind"] in _AGENTS for owner in pod["metadata"].get("ownerReferences") or ()):
        return None
    by_image = "all" if spec.get("runtimeClassName", "").startswith("nvidia") else ""  # As CUDA's images set it.
    return RUNTIME if any(_visible_devices(item, by_image) not in _NO_DEVICE for item in containers) else None


def claim_names(pod: Obj) -> list[str]:
    """The name of a claim that is made from a template is in the pod's status."""
    made = {item["name"]: item.get("resourceClaimName") for item in pod["status"].get("resourceClaimStatuses") or ()}
    claims = pod["spec"].get("resourceClaims") or ()
    return [item.get("resourceClaimName") or made.get(item["name"]) or "" for item in claims]


def without_gpus(claims: Iterable[Obj]) -> set[tuple[str, str]]:
    """The claims that are allocated and hold no GPU. Admin access, as an exporter has it, holds nothing."""
    return {
        (claim["metadata"]["namespace"], claim["metadata"]["name"])
        for claim in claims
        for results in [claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results")]
        if results and all(item.get("adminAccess") or not item["driver"].endswith(".nvidia.com") for item in results)
    }


def _visible_devices(container: Obj, otherwise: str) -> str:
    given = [item for item in container.get("env") or () if item["name"] == "NVIDIA_VISIBLE_DEVICES"]
    return str(given[-1].get("value", "all" if "valueFrom" in given[-1] else "")) if given else otherwise
