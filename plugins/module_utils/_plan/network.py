"""The plan's share of the proxy and the mirror: what each host's runtime needs, and which images to copy."""

from __future__ import annotations

import re
from typing import Any, Iterable, Mapping, Sequence

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._cluster import ranges
from .._cluster.api import Api
from .._cluster.hosts import Host
from .._cluster.nodes import NFD
from .._cluster.objects import full_name, labels_of, search
from .._cluster.resources import PODS, Query
from .._cluster.workloads import gpu_pods_on
from .._options import PROXY
from .._proxy import Proxy
from .._release import images
from .._release.change import NOTHING, Change
from .._release.request import Request
from .._release.site import Site
from .._runtime.reach import settings_digest
from .._runtime.units import NAMES
from .machine import Machine

WRITE, REMOVE, IF_NEW_PASSWORD = "write", "remove", "if the password is new"


def steps(
    api: Api,
    site: Site,
    request: Request,
    change: Change,
    ready: Sequence[Machine],
    hosts: Mapping[str, Host],
    image: str,
) -> dict[str, Any]:
    """`hosts` are by Node. `image` proves the nodes of those that name none of their own."""
    verify = [hosts[machine.name].verify for machine in ready]
    own = [name for item in verify for name in (item.get("image") or image, item.get("test", {}).get("image")) if name]
    return {
        "runtime_proxy": _runtime_proxy(api, site, request, change, ready, hosts),
        "images": _images(site, request, change, ready, list(dict.fromkeys(own or [image]))),
    }


def registries(images: Iterable[str]) -> list[str]:
    """The first part of an image's name is a registry if it has a dot or a port."""
    firsts = {image.partition("/")[0] for image in images if "/" in image}
    return sorted(name for name in firsts if re.fullmatch(r"[\w-]+(\.[\w-]+)+(:\d+)?|[\w-]+:\d+", name))


def _runtime_proxy(
    api: Api, site: Site, request: Request, change: Change, ready: Sequence[Machine], hosts: Mapping[str, Host]
) -> dict[str, Any]:
    """A host that has our proxy is visited even with none asked for, to take it out."""
    wanted = {
        machine.name: _proxy_of(hosts[machine.name], request)
        for machine in ready
        if machine.seen and machine.runtime in NAMES and hosts[machine.name].set_proxy
    }
    due = [
        machine
        for machine in ready
        if machine.name in wanted and (wanted[machine.name] != Proxy() or machine.facts.runtime.has_our_proxy)
    ]
    proxied = any(proxy.http for proxy in wanted.values())
    direct = list(change.direct or (ranges.observe(api, list(site.nodes.values())) if proxied else ()))
    pods: dict[str, list[str]] = {machine.name: [] for machine in due}
    for pod in gpu_pods_on(api, pods):
        pods[pod["spec"]["nodeName"]].append(full_name(pod))
    work = {
        machine.host: {
            "runtime": machine.runtime,
            "gpu_pods": pods[machine.name],
            "change": _proxy_change(machine, wanted[machine.name], direct),
            **({} if wanted[machine.name].ca == request.proxy.ca else {"ca": wanted[machine.name].ca}),
        }
        for machine in due
    }
    learns = proxied and any(item["change"] == WRITE for item in work.values())
    return {
        "hosts": work,
        "also_direct": direct,
        "registries": _known_registries(api, site, change, request) if learns else [],
        "ca": request.proxy.ca,
    }


def _proxy_of(host: Host, request: Request) -> Proxy:
    if host.proxy is None:
        return request.proxy
    return Proxy.from_option(ArgumentSpecValidator(PROXY["options"]).validate(host.proxy).validated_parameters)


def _proxy_change(machine: Machine, proxy: Proxy, direct: Sequence[str]) -> str | None:
    if not (proxy.http or proxy.ca):
        return REMOVE if machine.facts.runtime.has_our_proxy else None
    if machine.facts.runtime.proxy_settings != settings_digest(proxy, direct):
        return WRITE
    return IF_NEW_PASSWORD if proxy.has_password else None


def _known_registries(api: Api, site: Site, change: Change, request: Request) -> list[str]:
    """A new node has pulled nothing yet, so all that the cluster pulls counts. A Node lists only its largest images."""
    names = {*search("[].status.images[].names[]", list(site.nodes.values())), f"{request.mirror.registry}/"}
    for page in api.pages(Query(PODS)):
        names.update(search("items[].spec.[initContainers, containers][][].image", page))
    return registries([*names, *images.needed(change.rendering.objects, change.new, change.effective)])


def _images(
    site: Site, request: Request, change: Change, ready: Sequence[Machine], verify_images: Sequence[str]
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
        {"source": request.mirror.source(name), "name": name}
        for name in (*names, *map(request.mirror.image, verify_images))
    ]
