"""Which driver each node runs, and which one its DaemonSet would give it."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Callable, Iterable, Mapping

from .._cluster.api import Api, each
from .._cluster.objects import Obj, labels_of, name_of, owner_of, pod_spec, search
from .._cluster.resources import DAEMON_SETS, NODES, PODS, Query, Resource
from .._cluster.watch import Watch
from .._findings import Finding, StopError
from .._progress import Progress
from .._release.operands import DRIVER

CONTAINER = "nvidia-driver-ctr"
REVISIONS = Resource("ControllerRevision", "apps/v1", "controllerrevisions")
_HASH = "controller-revision-hash"
_SETTLE_SECONDS = 15  # Not every setting of the driver changes its DaemonSet.


@dataclass(frozen=True)
class Drivers:
    """`pods` are the driver pods, by node. `hashes` has the newest revision of each DaemonSet, by its UID."""

    nodes: Mapping[str, Obj]
    pods: Mapping[str, Obj]
    hashes: Mapping[str, str]

    @property
    def served(self) -> list[str]:
        """The nodes that get their driver from the operator."""
        return sorted(name for name, node in self.nodes.items() if labels_of(node).get(DRIVER.label) == "true")

    def is_newest(self, pod: Obj) -> bool:
        """As the operator judges it. A pod's generation would not do: after a way back, an old one is current."""
        return labels_of(pod).get(_HASH) == self.hashes.get(owner_of(pod).get("uid", ""), "")

    def version_on(self, name: str) -> str | None:
        return version_in(self.pods[name]["spec"]) if name in self.pods else None


def observe(api: Api, namespace: str) -> Drivers:
    nodes, pods, revisions = each(api.list, [Query(NODES), Query(PODS, namespace), Query(REVISIONS, namespace)])
    oldest_first = sorted(revisions, key=lambda item: item["revision"])
    return Drivers(
        {name_of(node): node for node in nodes},
        by_node(pods),
        {owner_of(item).get("uid", ""): labels_of(item).get(_HASH, "") for item in oldest_first},
    )


def by_node(pods: Iterable[Obj]) -> dict[str, Obj]:
    return {pod["spec"].get("nodeName", ""): pod for pod in pods if owner_of(pod) and image_in(pod["spec"])}


def image_in(spec: Obj) -> str:
    return search(f"containers[?name=='{CONTAINER}'].image | [0]", spec) or ""


def version_in(spec: Obj) -> str:
    """A tag is the version, then perhaps a kernel, then the OS. A digest takes the version's place."""
    name, _, digest = image_in(spec).partition("@")
    tag = name.rpartition(":")[2]
    return digest or tag.partition("-")[0] + ("-grid" if "-grid-" in tag else "")


def runs(spec: Obj, version: str) -> bool:
    return f":{version}-" in image_in(spec) or image_in(spec).endswith(f"@{version}")


def await_template(
    api: Api, namespace: str, version: str, stale: Mapping[str, int], seconds: int, write: Callable[[str], None]
) -> None:
    """Until the operator has passed the change on, it would call a released node done. `stale` has generations."""
    progress, started = Progress(write), time.monotonic()
    with Watch(api, [Query(DAEMON_SETS, namespace)]) as watch:
        for objects in watch.changes(seconds):
            due = stale if time.monotonic() - started < _SETTLE_SECONDS else {}
            updated = [
                runs(pod_spec(item), version)
                and due.get(name_of(item)) != item["metadata"]["generation"] == item["status"].get("observedGeneration")
                for item in filter(DRIVER.runs, objects[DAEMON_SETS.kind])
            ]
            if updated and all(updated):
                return
            progress.show({"the release": "the operator to update the driver's DaemonSet"})
    summary = f"after {seconds} s, the operator has not put driver {version} into its DaemonSet"
    raise StopError(Finding("wait-timed-out", summary, "run gpuops.bringup.diagnose, then this again"))
