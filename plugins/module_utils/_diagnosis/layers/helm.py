"""The operator's Helm release."""

from __future__ import annotations

from typing import Iterator

from ..._cluster.objects import annotations_of, labels_of, namespace_of
from ..._findings import WARNING, Finding
from ..signature import HELM, Signature
from ..snapshot import Snapshot

DESCRIPTION = "gpuops.bringup/description"  # In a snapshot, all that is kept of a revision's content.

SIGNATURES = (
    Signature(
        "crd-stale",
        HELM,
        'unknown field "[^"]{1,99}" in com.nvidia|field not declared in schema',
        'unknown field "serviceMonitor" in com.nvidia.v1.ClusterPolicy.spec.dcgmExporter',
        "the cluster's CRD is older than the chart",
        "upgrade with gpuops.bringup.site, which applies the CRDs first",
    ),
    Signature(
        "release-objects-taken",
        HELM,
        "invalid ownership metadata",
        "exists and cannot be imported into the current release: invalid ownership metadata",
        "an object of the chart belongs to another install",
        "remove that install, or the object quoted, and run again",
    ),
)


def in_cluster(snapshot: Snapshot) -> Iterator[Finding]:
    revisions = sorted(
        (item for item in snapshot.all("Secret") if labels_of(item).get("owner") == "helm"),
        key=lambda item: int(labels_of(item)["version"]),
    )
    newest = {
        (namespace_of(item), labels_of(item)["name"]): item
        for item in revisions
        if "gpu-operator" in labels_of(item)["name"] or DESCRIPTION in annotations_of(item)
    }
    for (namespace, name), item in newest.items():
        status, said = labels_of(item)["status"], annotations_of(item).get(DESCRIPTION, "")
        seen = [
            f"Helm release {namespace}/{name}, revision {labels_of(item)['version']}: {status}: {said}".rstrip(": ")
        ]
        known = next((signature for signature in SIGNATURES if signature.line_in(HELM, said)), None)
        if status == "failed":
            yield (
                known.finding(*seen)
                if known
                else Finding(
                    "helm-failed",
                    "the release's last revision failed",
                    "run gpuops.bringup.site again",
                    seen,
                    severity=WARNING,
                )
            )
        elif status.startswith("pending"):
            fix = (
                "if no Helm is running, run gpuops.bringup.site: it takes over its own revision, and prints the "
                "command for any other"
            )
            yield Finding(
                "release-pending", "the release is in the middle of an operation", fix, seen, severity=WARNING
            )
