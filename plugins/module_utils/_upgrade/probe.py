"""Pull the new driver's image before any node gives up its old driver. Only the registry knows if an OS has one."""

from __future__ import annotations

from typing import Callable, Sequence

from .._cluster.api import Api
from .._cluster.objects import Obj
from .._diagnosis import pods
from .._diagnosis.snapshot import Snapshot, Standing
from .._engine import pods as engine
from .._findings import Finding
from .._values.tree import get
from .drivers import CONTAINER, Drivers, image_in, version_in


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
    specs = {node: _spec(image, spec) for image, node in wanted.items()}
    found = engine.run(api, namespace, "gpu-driver-pull", specs, _standing, seconds, write)
    waiting = [standing for _, standing in found.values() if standing.waiting]
    refused = [item.cause for item in waiting if item.cause]
    return refused or [item.timed_out(seconds, "gpu_operator_wait_timeout") for item in waiting]


def _standing(snapshot: Snapshot, pod: Obj) -> Standing:
    for status in pods.statuses(pod):
        refusal = pods.pull_failure(snapshot, pod, status)
        if refusal or status.get("imageID") or "waiting" not in status["state"]:
            return refusal or Standing()
    return Standing("the new driver's image")


def _spec(image: str, policy: Obj) -> Obj:
    return {
        "imagePullSecrets": [{"name": name} for name in get(policy, "driver.imagePullSecrets", [])],
        "containers": [{"name": CONTAINER, "image": image, "command": ["true"], "env": engine.NO_GPU}],
    }
