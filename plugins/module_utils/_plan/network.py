"""The plan's share of the proxy and the mirror: what each host's runtime needs, and which images to copy."""

from __future__ import annotations

from typing import Any, Sequence

from .._cluster.api import Api
from .._cluster.nodes import NFD
from .._cluster.objects import full_name, labels_of
from .._cluster.workloads import gpu_pods_on
from .._release import images
from .._release.change import NOTHING, Change
from .._release.request import Request
from .._release.site import Site
from .machine import Machine

_RUNTIMES = {"containerd": "containerd", "docker": "docker", "cri-o": "crio"}


def steps(
    api: Api, site: Site, request: Request, change: Change, ready: Sequence[Machine], verify_image: str
) -> dict[str, Any]:
    return {
        "runtime_proxy": _runtime_proxy(api, request, change, ready),
        "images": _images(site, request, change, ready, verify_image),
    }


def _runtime_proxy(api: Api, request: Request, change: Change, ready: Sequence[Machine]) -> dict[str, Any]:
    """A host that has our proxy is visited even with none asked for, to take it out."""
    proxy = request.proxy
    due = [machine for machine in ready if proxy.http or proxy.ca or machine.facts.runtime.has_our_proxy]
    pods: dict[str, list[str]] = {machine.name: [] for machine in due}
    for pod in gpu_pods_on(api, pods):
        pods[pod["spec"]["nodeName"]].append(full_name(pod))
    runtimes = {machine.host: _RUNTIMES.get(machine.kubelet_runtime.partition(":")[0]) for machine in due}
    # Where the distribution's one service is the control plane too, restarts must take turns.
    servers = any(
        machine.platform.units and "node-role.kubernetes.io/" + role in labels_of(machine.node)
        for machine in due
        for role in ("control-plane", "etcd")
    )
    return {
        "hosts": {
            machine.host: {"runtime": runtimes[machine.host], "gpu_pods": pods[machine.name]}
            for machine in due
            if runtimes[machine.host]
        },
        "also_direct": list(change.direct),
        "ca": proxy.ca,
        "at_once": 1 if servers else 0,
    }


def _images(
    site: Site, request: Request, change: Change, ready: Sequence[Machine], verify_image: str
) -> list[dict[str, str]]:
    systems = {
        (
            machine.facts.os or "",
            labels_of(machine.node).get(f"{NFD}kernel-version.full")
            or machine.node["status"]["nodeInfo"]["kernelVersion"],
        )
        for machine in ready
        if not machine.has_driver
    }
    hooks = site.release.hooks() if site.release and change.action == NOTHING else []
    names = images.needed([*change.rendering.objects, *hooks], change.new, change.effective, systems)
    return [
        {"source": request.mirror.source(name), "name": name} for name in (*names, request.mirror.image(verify_image))
    ]
