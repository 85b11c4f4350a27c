"""Run a short-lived pod on each of some nodes, and leave none behind."""

from __future__ import annotations

import secrets
from typing import Callable, Mapping

from .._cluster.api import Api, each
from .._cluster.objects import OURS, Obj, selector_for
from .._cluster.resources import PODS, Query
from .._cluster.watch import Watch
from .._diagnosis import observe
from .._diagnosis.snapshot import Snapshot, Standing
from .._progress import Progress

NO_GPU = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]  # A container's `env`, whatever its image sets.


def run(
    api: Api,
    namespace: str,
    job: str,
    specs: Mapping[str, Obj],
    standing: Callable[[Snapshot, Obj], Standing],
    seconds: int,
    write: Callable[[str], None],
) -> dict[str, tuple[Obj, Standing]]:
    """`specs` has a pod's own fields for each node. Return each pod as last seen, once none is worth waiting for."""
    labels = {**OURS, "app.kubernetes.io/name": job}
    ours, progress = Query(PODS, namespace, selector_for(labels)), Progress(write)

    def create(node: str) -> Obj:
        metadata = {"name": f"{job}-{secrets.token_hex(4)}", "namespace": namespace, "labels": labels}
        common = {"restartPolicy": "Never", "activeDeadlineSeconds": seconds, "automountServiceAccountToken": False}
        spec = {"nodeName": node, "tolerations": [{"operator": "Exists"}], **common, **specs[node]}
        return api.create(PODS, {"metadata": metadata, "spec": spec})

    found: dict[str, tuple[Obj, Standing]] = {}
    try:
        made = dict(zip(specs, each(create, specs)))
        with Watch(api, [ours, *observe.event_queries(namespace)]) as watch:
            for objects in watch.changes(seconds):
                snapshot = Snapshot(objects, observe.log_reader(api))
                live = {pod["metadata"]["uid"]: pod for pod in snapshot.all("Pod")}
                made = {node: live.get(pod["metadata"]["uid"], pod) for node, pod in made.items()}
                found = {node: (pod, standing(snapshot, pod)) for node, pod in made.items()}
                waiting = {
                    node: item.waiting
                    for node, (_, item) in found.items()
                    if item.waiting and (item.patience or not item.cause)
                }
                if not waiting:
                    break
                progress.show(waiting)
    finally:  # Also those that a killed run left on these nodes.
        left = [pod for pod in api.list(ours) if pod["spec"]["nodeName"] in specs]
        each(lambda pod: api.delete(PODS, pod, gracePeriodSeconds=0), left)
    return found
