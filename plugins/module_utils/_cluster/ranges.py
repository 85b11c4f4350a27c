"""The cluster's own names and address ranges. None comes from a Node's address, so a new node changes nothing."""

from __future__ import annotations

import json
import re
from typing import Iterator

from .api import Api, each
from .objects import Obj, annotations_of, search
from .resources import CONFIG_MAPS, PODS, SERVICE_CIDRS, SERVICES, Query

_QUERIES = (
    Query(SERVICES, "default", fields="metadata.name=kubernetes"),
    Query(SERVICE_CIDRS, fields="metadata.name=kubernetes"),
    Query(CONFIG_MAPS, "kube-system", fields="metadata.name=kubeadm-config"),
    Query(PODS, "kube-system", "component=kube-controller-manager"),
)
_KEYS = (
    *("podSubnet", "serviceSubnet", "dnsDomain", "controlPlaneEndpoint"),
    *("cluster-cidr", "service-cidr", "cluster-domain", "service-cluster-ip-range"),
)
_SETTING = re.compile(rf"""\b({"|".join(_KEYS)})(?::[ \t]+|[= ])["']?([\w.:/,\[\]-]+)""")
_RANCHER_DEFAULTS = {"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16"}


def observe(api: Api, nodes: list[Obj]) -> list[str]:
    services, cidrs, kubeadm, managers = each(api.list, _QUERIES)
    return direct(services, cidrs, kubeadm, managers, nodes)


def direct(
    services: list[Obj], cidrs: list[Obj], kubeadm: list[Obj], managers: list[Obj], nodes: list[Obj]
) -> list[str]:
    """The API Service's address stands there literally, since many programs understand no ranges."""
    flags = search("[].spec.containers[].[command, args][][]", managers)
    settings = _SETTING.findall("\n".join([*search("[].data.ClusterConfiguration", kubeadm), *flags]))
    for node in nodes:
        settings += _from_rancher(node)
    found = {name for key, text in settings for name in _names(key, text)}
    return [*search("[].spec.clusterIPs[]", services), *sorted(found.union(search("[].spec.cidrs[]", cidrs)))]


def _from_rancher(node: Obj) -> list[tuple[str, str]]:
    """k3s and RKE2 note each node's arguments on it."""
    notes = annotations_of(node)
    words = json.loads(notes.get("k3s.io/node-args") or notes.get("rke2.io/node-args") or "[]")
    return (
        list({**_RANCHER_DEFAULTS, **dict(_SETTING.findall(" ".join(words)))}.items())
        if words[:1] == ["server"]
        else []
    )


def _names(key: str, text: str) -> Iterator[str]:
    if key in ("dnsDomain", "cluster-domain"):
        yield f".{text}"
    elif key == "controlPlaneEndpoint":
        yield re.sub(r":\d+$", "", text).strip("[]")
    else:
        yield from text.split(",")
