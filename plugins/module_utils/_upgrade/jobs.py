"""The pods that a new driver would interrupt."""

from __future__ import annotations

import time
from typing import Callable, Collection, Iterable, Iterator

from .._cluster.api import Api
from .._cluster.nodes import GPU
from .._cluster.objects import Obj, full_name, is_finished, search
from .._cluster.resources import PODS, Query
from .._cluster.watch import Watch
from .._cluster.workloads import FEW_NODES
from .._findings import listed
from .._progress import Progress

_BINDING_SECONDS = 1  # The scheduler can still bind a pod that it placed just before the cordon.


def by_node(pods: Iterable[Obj]) -> dict[str, list[Obj]]:
    """The operator evicts by a resource's prefix, whatever the amount; and a pod that claims a GPU through DRA."""
    found: dict[str, list[Obj]] = {}
    for pod in pods:
        amounts = search("[containers, initContainers][][].resources.[limits, requests][]", pod["spec"])
        named = any(name.startswith((GPU, "nvidia.com/mig-")) for names in amounts for name in names)
        if not is_finished(pod) and (named or pod["spec"].get("resourceClaims")):
            found.setdefault(pod["spec"].get("nodeName", ""), []).append(pod)
    return found


def await_end(
    api: Api, names: Collection[str], seconds: int, write: Callable[[str], None]
) -> Iterator[tuple[str, list[Obj]]]:
    """Yield each cordoned node as soon as it is idle; or, when time is up, with the pods that it still has."""
    fields = [f"spec.nodeName={name}" for name in names] if len(names) <= FEW_NODES else ["status.phase!=Succeeded"]
    progress, started, left = Progress(write), time.monotonic(), list(names)
    with Watch(api, [Query(PODS, fields=item) for item in fields]) as watch:
        for objects in watch.changes(max(seconds, _BINDING_SECONDS)):
            jobs = by_node(objects[PODS.kind])
            if time.monotonic() - started >= _BINDING_SECONDS:
                yield from ((name, []) for name in left if name not in jobs)
                left = [name for name in left if name in jobs]
                if not left:
                    return
                progress.show({name: f"its GPU pods to end ({listed(map(full_name, jobs[name]))})" for name in left})
    yield from ((name, jobs.get(name, [])) for name in left)
