"""Other people's pods: which run where, and which of them use a GPU."""

from __future__ import annotations

from http import HTTPStatus
from typing import Collection, Iterable, Iterator

from .._model import supply
from .api import Api, ApiError, each
from .objects import Obj
from .resources import PODS, RESOURCE_CLAIMS, Query

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
FEW_NODES = 16


def pods_on(api: Api, nodes: Collection[str]) -> Iterator[Obj]:
    """A few nodes are asked about one by one. For more, one paged list is cheaper."""
    if len(nodes) <= FEW_NODES:
        queries = [Query(PODS, fields=f"{UNFINISHED},spec.nodeName={node}") for node in nodes]
        yield from (pod for pods in each(api.list, queries) for pod in pods)
        return
    wanted = set(nodes)
    for page in api.pages(Query(PODS, fields=UNFINISHED)):
        yield from (pod for pod in page["items"] if pod["spec"].get("nodeName") in wanted)


def gpu_pods_on(api: Api, nodes: Collection[str]) -> list[Obj]:
    """The work that is at stake on these nodes."""
    return using_gpus(api, pods_on(api, nodes))


def using_gpus(api: Api, pods: Iterable[Obj]) -> list[Obj]:
    """Claims are listed only if a pod has one. If we may not list them, each is taken to hold a GPU."""
    found = [pod for pod in pods if supply.gpu_use(pod)]
    if all(supply.gpu_use(pod) != supply.CLAIM for pod in found):
        return found
    try:
        claims = next(filter(None, (api.list(Query(kind)) for kind in RESOURCE_CLAIMS)), [])
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        claims = []
    harmless = supply.without_gpus(claims)
    return [pod for pod in found if supply.gpu_use(pod, harmless)]
