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
from .._runtime.units import NAMES
from .machine import Machine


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
    due = [
        machine for machine in ready if machine.seen and (proxy.http or proxy.ca or machine.facts.runtime.has_our_proxy)
    ]
    pods: dict[str, list[str]] = {machine.name: [] for machine in due}
    for pod in gpu_pods_on(api, pods):
        pods[pod["spec"]["nodeName"]].append(full_name(pod))
    return {
        "hosts": {
            machine.host: {"runtime": machine.runtime, "gpu_pods": pods[machine.name]}
            for machine in due
            if machine.runtime in NAMES
        },
        "also_direct": list(change.direct),
        "ca": proxy.ca,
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
