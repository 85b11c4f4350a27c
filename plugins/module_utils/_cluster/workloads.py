"""Other people's pods: which run where, and how many GPUs they hold."""

from __future__ import annotations

from typing import Collection, Iterator

from .api import Api, each
from .objects import Obj
from .requests import gpus_held
from .resources import PODS, Query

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
    return [pod for pod in pods_on(api, nodes) if gpus_held(pod)]
