"""Pull the new driver's image before any node gives up its old driver. Only the registry knows if an OS has one."""

from __future__ import annotations

import secrets
from typing import Callable, Sequence

from .._cluster.api import Api, each
from .._cluster.objects import OURS, Obj, selector_for
from .._cluster.resources import PODS, Query
from .._cluster.watch import Watch
from .._diagnosis import observe, pods
from .._diagnosis.snapshot import Snapshot, Standing
from .._findings import Finding
from .._progress import Progress
from .._values.tree import get
from .drivers import CONTAINER, Drivers, image_in, version_in

_LABELS = {**OURS, "app.kubernetes.io/name": "gpu-driver-pull"}


def images(drivers: Drivers, names: Sequence[str], spec: Obj) -> dict[str, str]:
    """Each image that these nodes will run, and the first to need it. A tag keeps what follows the version."""
    version, found = str(get(spec, "driver.version")), {}
    for name in reversed([name for name in names if name in drivers.pods]):
        running = drivers.pods[name]["spec"]
        rest = image_in(running).rpartition(f":{version_in(running)}")[2]
        if version.startswith("sha256:") or rest.startswith("-"):
            tag = f"@{version}" if version.startswith("sha256:") else f":{version}{rest}"
            found[f"{get(spec, 'driver.repository')}/{get(spec, 'driver.image')}{tag}"] = name
    return found


def pull(
    api: Api, namespace: str, wanted: dict[str, str], spec: Obj, seconds: int, write: Callable[[str], None]
) -> list[Finding]:
    ours = Query(PODS, namespace, selector_for(_LABELS))
    progress, waiting = Progress(write), {}
    try:
        made = each(lambda item: api.create(PODS, _manifest(namespace, *item, spec, seconds)), wanted.items())
        with Watch(api, [ours, *observe.event_queries(namespace)]) as watch:
            for objects in watch.changes(seconds):
                snapshot = Snapshot(objects, observe.log_reader(api))
                live = {pod["metadata"]["uid"]: pod for pod in snapshot.all("Pod")}
                standings = (_standing(snapshot, live.get(pod["metadata"]["uid"], pod)) for pod in made)
                waiting = {name: item for name, item in zip(wanted.values(), standings) if item.waiting}
                if not waiting or any(item.cause and not item.patience for item in waiting.values()):
                    break
                progress.show({name: item.waiting for name, item in waiting.items()})
    finally:
        each(lambda pod: api.delete(PODS, pod, gracePeriodSeconds=0), api.list(ours))
    refused = [item.cause for item in waiting.values() if item.cause]
    return refused or [item.timed_out(seconds, "gpu_operator_wait_timeout") for item in waiting.values()]


def _standing(snapshot: Snapshot, pod: Obj) -> Standing:
    for status in pods.statuses(pod):
        refusal = pods.pull_failure(snapshot, pod, status)
        if refusal or status.get("imageID") or "waiting" not in status["state"]:
            return refusal or Standing()
    return Standing("the new driver's image")


def _manifest(namespace: str, image: str, node: str, spec: Obj, seconds: int) -> Obj:
    container = {
        "name": CONTAINER,
        "image": image,
        "command": ["true"],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
    }
    return {
        "metadata": {"name": f"gpu-driver-pull-{secrets.token_hex(4)}", "namespace": namespace, "labels": _LABELS},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": seconds,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": [{"name": name} for name in get(spec, "driver.imagePullSecrets", [])],
            "containers": [container],
        },
    }
