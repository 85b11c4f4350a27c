"""Carry out a change to the release, in an order that a rerun can pick up anywhere."""

from __future__ import annotations

from dataclasses import replace

from .._cluster.api import Api, each
from .._cluster.objects import Obj, annotations_of, condition, labels_of, name_of
from .._cluster.resources import CRDS, NAMESPACES, POLICIES, Query
from .._cluster.watch import Watch
from .._diagnosis import signatures
from .._diagnosis.signature import HELM
from .._findings import Finding, StopError
from .change import INSTALL, NOTHING, Change
from .helm import Helm, as_text
from .site import Site
from .stored import REVISION_MARK, mark_failed, read_release, write_record

POD_SECURITY = "pod-security.kubernetes.io/enforce"
ADDED = "gpuops.bringup/added"  # On the namespace: "namespace" or "label".
_OPERATORS_GROUPS = ("nvidia.com", "nfd.k8s-sigs.io")
_CRD_SECONDS = 30


def prepare_namespace(api: Api, site: Site) -> None:
    if site.namespace_object and POD_SECURITY in labels_of(site.namespace_object):
        return
    added = "label" if site.namespace_object else "namespace"
    metadata = {"name": site.namespace, "labels": {POD_SECURITY: "privileged"}, "annotations": {ADDED: added}}
    api.apply(NAMESPACES, {"metadata": metadata})


def apply(api: Api, helm: Helm, site: Site, change: Change) -> None:
    """The caller holds the Lease."""
    for kind, item in change.objects:
        api.apply(kind, item)
    if change.action == NOTHING:
        return
    release = site.release
    crds = change.chart.crds(change.effective) if change.new_chart else []
    there = each(lambda crd: api.get(CRDS, name_of(crd)), crds)
    missing = [crd for crd, found in zip(crds, there) if not found]
    record = replace(change.record, crds=sorted({*change.record.crds, *map(name_of, missing)}))
    earlier = [values for values in (*site.record.earlier, site.record.applied) if values and values != record.applied]
    write_record(api, site.namespace, replace(record, earlier=earlier, born=release.born if release else ""))
    # Helm never changes a CRD, and adds none in an upgrade. Those of other groups may belong to another release.
    each(
        lambda crd: api.apply(CRDS, crd),
        [crd for crd, found in zip(crds, there) if found and crd["spec"]["group"] in _OPERATORS_GROUPS],
    )
    each(lambda crd: _add_crd(api, crd), missing)
    if release and release.left_pending_by_us:
        mark_failed(api, release)
    strays = change.policy.strays(change.rendered)
    if site.policy and strays:
        api.patch(POLICIES, site.policy, {"spec": strays})
    words = ["upgrade", site.name, change.chart.path, *_flags(helm, site, change)]
    error = helm.on_cluster(api, site.namespace, *words, stdin=as_text(change.values)).error
    if error:
        raise StopError(helm_failed(site, change.action, error))
    release = release or read_release(api, site.name, site.namespace)
    write_record(api, site.namespace, replace(record, earlier=[], born=release.born if release else ""))


def helm_failed(site: Site, action: str, error: str) -> Finding:
    known = signatures.match(HELM, error)
    if known:
        return known[0].finding(known[1])
    back = site.release and site.release.deployed_revision
    undo = (
        f"; nothing was rolled back, which `helm rollback {site.name} {back} --namespace {site.namespace}` does"
        if back
        else ""
    )
    return Finding(
        "helm-failed",
        f"Helm could not {action} the release",
        f"clear the cause and run again{undo}",
        error.splitlines()[:5],
    )


def _flags(helm: Helm, site: Site, change: Change) -> list[str]:
    revision = site.release.revision + 1 if site.release else 1
    flags = [
        "--install",
        "--reset-values",
        "--values=-",
        "--skip-crds",
        "--disable-openapi-validation",
        f"--labels={REVISION_MARK}={revision}",
    ]
    if helm.version >= (4,):  # On the server, it would clash with fields that someone patched by hand.
        flags.append("--server-side=false")
    hooks = [
        name_of(item) for item in change.rendering.objects if "upgrade" in annotations_of(item).get("helm.sh/hook", "")
    ]
    # That hook's work is done, and an image that cannot be pulled would hang it for five minutes.
    if change.action != INSTALL and all("upgrade-crd" in name for name in hooks):
        flags.append("--no-hooks")
    return flags


def _add_crd(api: Api, crd: Obj) -> None:
    api.apply(CRDS, crd)
    with Watch(api, [Query(CRDS, fields=f"metadata.name={name_of(crd)}")]) as watch:
        for objects in watch.changes(_CRD_SECONDS):
            if any(condition(item, "Established").get("status") == "True" for item in objects[CRDS.kind]):
                return
