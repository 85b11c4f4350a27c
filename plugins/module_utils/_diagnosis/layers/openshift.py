"""OpenShift, where OLM installs the operator and the cluster has a proxy of its own."""

from __future__ import annotations

import re
from typing import Iterator
from urllib.parse import urlsplit

from ..._cluster.objects import search
from ..._cluster.resources import CLUSTER_VERSIONS, PROXIES, SUBSCRIPTIONS
from ..._findings import WARNING, Finding
from ..._proxy import Proxy
from ..snapshot import Snapshot

KINDS = (CLUSTER_VERSIONS, PROXIES, SUBSCRIPTIONS)
OLM_INSTALLS = Finding(
    "operator-needs-olm",
    "on OpenShift, OLM installs the GPU Operator, and the cluster has no ClusterPolicy",
    "install the NFD Operator and gpu-operator-certified from OperatorHub, create their two objects, and run again",
)


def in_cluster(snapshot: Snapshot) -> Iterator[Finding]:
    if not snapshot.all("ClusterVersion"):
        return
    if snapshot.knows("ClusterPolicy") and not snapshot.policy:
        yield OLM_INSTALLS
    for name in search("[].status.installedCSV", snapshot.all("Subscription")):
        if re.fullmatch(r"gpu-operator.*\.v1\.8\.[01]", name) and any(_proxies(snapshot)):
            summary = "behind a cluster-wide proxy, this operator restarts its driver pods endlessly"
            yield Finding("operator-proxy-loop", summary, "upgrade it to v1.8.2 or later", [f"installed: {name}"])


def disagreement(snapshot: Snapshot, proxy: Proxy) -> Iterator[Finding]:
    """Logins are not compared, so that neither is shown."""
    ours, theirs = [_address(proxy.http), _address(proxy.https)], _proxies(snapshot)
    if proxy.http and snapshot.all("ClusterVersion") and ours != theirs:
        seen = [
            f"{key}: gpu_proxy has {mine}, and the Proxy named cluster {other or 'none'}"
            for key, mine, other in zip(("http", "https"), ours, theirs)
            if mine != other
        ]
        summary = "gpu_proxy differs from the cluster-wide Proxy, which alone counts on OpenShift"
        yield Finding("proxy-disagrees", summary, "correct one of them, or drop gpu_proxy", seen, severity=WARNING)


def _proxies(snapshot: Snapshot) -> list[str]:
    """The operator reads the spec, not the status."""
    spec = search("[?metadata.name=='cluster'].spec | [0]", snapshot.all("Proxy")) or {}
    return [_address(spec.get(key, "")) for key in ("httpProxy", "httpsProxy")]


def _address(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()
