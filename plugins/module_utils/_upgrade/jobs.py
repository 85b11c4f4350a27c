"""The pods that a new driver would interrupt."""

from __future__ import annotations

import time
from typing import Callable, Iterable, Iterator, Mapping

from .._cluster.api import Api
from .._cluster.nodes import GPU
from .._cluster.objects import Obj, full_name, is_finished, search
from .._cluster.resources import PODS, Query
from .._cluster.watch import Watch
from .._cluster.workloads import FEW_NODES, using_gpus
from .._findings import listed
from .._model import supply
from .._progress import Progress

_BINDING_SECONDS = 1  # The scheduler can still bind a pod that it placed just before the cordon.


def by_node(api: Api, pods: Iterable[Obj]) -> dict[str, list[Obj]]:
    """`pods` can be all of a large cluster's, so only those that may count are held in memory."""
    possible = [pod for pod in pods if not is_finished(pod) and (supply.gpu_use(pod) or _names_a_gpu(pod))]
    using = {id(pod) for pod in using_gpus(api, possible)}
    found: dict[str, list[Obj]] = {}
    for pod in possible:
        if id(pod) in using or _names_a_gpu(pod):
            found.setdefault(pod["spec"].get("nodeName", ""), []).append(pod)
    return found


def await_end(api: Api, seconds: Mapping[str, int], write: Callable[[str], None]) -> Iterator[tuple[str, list[Obj]]]:
    """Yield each cordoned node as soon as it is idle; or, when its `seconds` are up, with the pods that remain."""
    left = list(seconds)
    fields = [f"spec.nodeName={name}" for name in left] if len(left) <= FEW_NODES else ["status.phase!=Succeeded"]
    progress, started = Progress(write), time.monotonic()
    with Watch(api, [Query(PODS, fields=item) for item in fields]) as watch:
        for objects in watch.changes(max(*seconds.values(), _BINDING_SECONDS)):
            jobs, waited = by_node(api, objects[PODS.kind]), time.monotonic() - started
            if waited >= _BINDING_SECONDS:
                done = [name for name in left if name not in jobs or waited >= seconds[name]]
                yield from ((name, jobs.get(name, [])) for name in done)
                left = [name for name in left if name not in done]
                if not left:
                    return
                progress.show({name: f"its GPU pods to end ({listed(map(full_name, jobs[name]))})" for name in left})
    yield from ((name, jobs.get(name, [])) for name in left)


def _names_a_gpu(pod: Obj) -> bool:
    """The operator evicts by a resource's prefix, even with the amount 0."""
    amounts = search("[containers, initContainers][][].resources.[limits, requests][]", pod["spec"])
    return any(name.startswith((GPU, "nvidia.com/mig-")) for names in amounts for name in names)
