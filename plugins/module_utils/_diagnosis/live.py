"""Fill a snapshot from a live cluster, with whatever the account may read."""

from __future__ import annotations

import time
from http import HTTPStatus
from typing import Any, Mapping

from .._cluster import hosts, resources
from .._cluster.api import Api, ApiError, each
from .._cluster.nodes import allocatable
from .._cluster.objects import Obj, labels_of, name_of, namespace_of, pod_spec, search, selector_for
from .._cluster.requests import gpus_held
from .._cluster.resources import Query
from .._cluster.workloads import UNFINISHED
from .._programs import OTHER, of_pod
from .._release.operands import CHAIN
from .._release.site import OPERATORS
from .._release.stored import description_of, release_of
from .layers.helm import DESCRIPTION
from .observe import log_reader
from .snapshot import Snapshot, is_nfd

_EVERYWHERE = (
    *(resources.NODES, resources.POLICIES, resources.DRIVERS, resources.DAEMON_SETS, resources.RUNTIME_CLASSES),
    *(resources.PROMETHEUSES, resources.SERVICE_MONITORS, resources.NAMESPACES, resources.CLUSTER_VERSIONS),
)
_OLM_OPERATOR = Query(resources.DEPLOYMENTS, fields="metadata.name=gpu-operator")  # It lacks the chart's labels.


class _Reader:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.objects: dict[str, list[Obj]] = {}
        self.absent: set[str] = set()
        self.unread: list[str] = []

    def read(self, *queries: Query) -> None:
        for query, items in zip(queries, each(self._list, queries)):
            if items is not None:
                known = self.objects.get(query.resource.kind, [])
                self.objects[query.resource.kind] = list(
                    {item["metadata"]["uid"]: item for item in (*known, *items)}.values()
                )

    def _list(self, query: Query) -> list[Obj] | None:
        try:
            pages = [page["items"] for page in self._api.pages(query)]
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            self.unread.append(query.resource.plural + (query.namespace and f" in {query.namespace}"))
            return None
        if not pages:
            self.absent.add(query.resource.kind)
        return [item for page in pages for item in page]


def observe(params: Mapping[str, Any], wanted: tuple[str, str] | None) -> tuple[Snapshot, hosts.Matches]:
    """`wanted` is the namespace and name of a user's pod."""
    api = Api(params)
    reader = _Reader(api)
    objects = reader.objects
    reader.read(*map(Query, _EVERYWHERE), OPERATORS)
    if objects.get("ClusterVersion"):
        reader.read(Query(resources.PROXIES), Query(resources.SUBSCRIPTIONS), _OLM_OPERATOR)
    if "DaemonSet" in objects:
        objects["DaemonSet"] = list(filter(_concerns_gpus, objects["DaemonSet"]))
    owners = [*objects.get("ClusterPolicy", ()), *objects.get("Deployment", ())]
    homes = {*search("[].status.namespace", owners), *map(namespace_of, owners)} - {""}
    spaces = sorted(homes.union(map(namespace_of, objects.get("DaemonSet", ()))))
    queries = [Query(resources.EVENTS, space, fields="type=Warning") for space in spaces]
    queries += [Query(resources.PODS, space) for space in sorted(homes)]
    queries += [
        Query(resources.PODS, namespace_of(item), selector_for(labels_of(item["spec"]["template"])))
        for item in objects.get("DaemonSet", ())
        if namespace_of(item) not in homes
    ]
    queries += [Query(resources.PODS, "gpu-operator-resources")]  # Operator v1.8 has its one-shot pods there too.
    queries += [
        Query(resources.SECRETS, space, f"owner=helm,name={name},status!=superseded")
        for name, space in set(filter(None, map(release_of, owners)))
    ]
    reader.read(*queries)
    objects["Secret"] = [
        {"metadata": {**item["metadata"], "annotations": {DESCRIPTION: description_of(item)}}}
        for item in objects.get("Secret", ())
    ]
    if wanted:
        _add_pod(reader, *wanted)
    matches = hosts.match(hosts.read_hosts(params["hosts"] or ()), objects.get("Node", []))
    facts = {name: host.facts for name, host in matches.usable.items() if host.facts}
    return Snapshot(
        objects,
        log_reader(api, reader.unread),
        hosts=facts,
        absent=reader.absent,
        unread=reader.unread,
        now=time.time(),
    ), matches


def _add_pod(reader: _Reader, namespace: str, name: str) -> None:
    """With the pods that hold GPUs, if it is waiting for some."""
    reader.read(
        Query(resources.PODS, namespace, fields=f"metadata.name={name}"),
        Query(resources.EVENTS, namespace, fields=f"type=Warning,involvedObject.name={name}"),
    )
    known = list(reader.objects.get("Pod", ()))
    pending = any(
        (namespace_of(pod), name_of(pod)) == (namespace, name) and not pod["spec"].get("nodeName") for pod in known
    )
    if pending and any(map(allocatable, reader.objects.get("Node", ()))):
        reader.read(Query(resources.PODS, fields=f"{UNFINISHED},spec.nodeName!="))
        uids = {pod["metadata"]["uid"] for pod in known}
        reader.objects["Pod"] = [
            pod for pod in reader.objects["Pod"] if pod["metadata"]["uid"] in uids or gpus_held(pod)
        ]


def _concerns_gpus(daemonset: Obj) -> bool:
    return (
        is_nfd(daemonset) or of_pod(pod_spec(daemonset)) != OTHER or any(operand.runs(daemonset) for operand in CHAIN)
    )
