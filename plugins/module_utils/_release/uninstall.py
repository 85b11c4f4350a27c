"""Remove the release, and what else we added to the cluster. Our record goes last, so a rerun finishes the job."""

from __future__ import annotations

from typing import Any, Collection, Iterator

from .._cluster import hosts, proof
from .._cluster.api import Api, ApiError, each
from .._cluster.nodes import DEPLOY
from .._cluster.objects import (
    OURS,
    Obj,
    annotations_of,
    full_name,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    selector_for,
)
from .._cluster.resources import CRDS, NAMESPACES, NODES, PODS, SECRETS, Query, Resource
from .._cluster.watch import Watch
from .._cluster.workloads import gpu_pods_on
from .._conflicts.owners import SAVED_PREFIX, restore_command
from .._entry import Call
from .._findings import INFO, WARNING, Finding, StopError, listed, result, stop_on_errors
from .._progress import Progress
from .._state import failures
from .._upgrade import marks
from . import guards, holds, lease, network
from . import site as sites
from .apply import ADDED, POD_SECURITY, helm_failed
from .helm import workspace
from .site import Site
from .stored import RECORD_NAME, read_release

_NAMESPACE_SECONDS = 60
# What Kubernetes and the operator's election put in a namespace by themselves.
_PASSING_KINDS = ("Event", "Lease", "Endpoints", "PodMetrics", "NodeFeature")
_BUILT_IN = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"), ("Secret", RECORD_NAME))


def run(call: Call) -> dict[str, Any]:
    params = call.params
    api = Api(params)
    site = sites.observe(api, params["namespace"])
    matches = hosts.match(hosts.read_hosts(params["hosts"] or ()), list(site.nodes.values()))
    scope = params["scope"] or params["nodes"] if params["hosts"] is None else list(matches.names.values())
    stop_on_errors(_objections(api, site, scope, params))
    ours = [
        (kind, item)
        for kind, name in (*network.OBJECTS, (SECRETS, RECORD_NAME))
        for item in [api.get(kind, name, site.namespace)]
        if item
    ]
    held = holds.decide(site.nodes.values(), None, first_install=False)
    leaving = site.namespace_object and site.namespace_object["metadata"].get("deletionTimestamp")
    added = annotations_of(site.namespace_object).get(ADDED) if site.namespace_object and not leaving else None
    lines = [f"Helm release {site.namespace}/{site.name}"] if site.release else []
    lines += [f"{kind.kind} {full_name(item)}" for kind, item in ours]
    lines += [f"CustomResourceDefinition {name}, if it has no objects left" for name in site.record.crds]
    lines += (
        [
            f"Namespace {site.namespace}: "
            + ("itself, if nothing else is in it" if added == "namespace" else POD_SECURITY)
        ]
        if added
        else []
    )
    diffs = [{"before": "".join(f"{line}\n" for line in lines), "after": ""}] if lines else []
    diffs += [holds.diff(held)] if held else []
    marked = list(filter(marks.is_marked, site.nodes.values()))
    diffs += [{"prepared": f"{name_of(node)}: the marks of a driver upgrade go\n"} for node in marked]
    findings = [] if call.check_mode or not lines else _remove(call, api, site, ours, added)
    if not call.check_mode:
        holds.apply(api, held)
        each(lambda node: api.patch(NODES, node, marks.lift(node)), marked)
    findings += [finding for node in site.nodes.values() for finding in failures.remembered(node, WARNING)]
    return result(findings, changed=bool(diffs), diff=diffs, hosts=matches.names)


def _objections(api: Api, site: Site, scope: Collection[str] | None, params: dict[str, Any]) -> Iterator[Finding]:
    if not site.release:
        sites.require_helm_release(site)
    elif not (site.record.installed or params["remove_adopted"]):
        summary = f"this collection did not install the release {site.namespace}/{site.name}"
        yield Finding("release-not-ours", summary, "to remove it all the same, set gpu_operator_remove_adopted: true")
    consent = hosts.consent(params["hosts"] or (), list(site.nodes.values()), default=params["allow_disruption"])
    served = guards.served(site) if site.release else []
    outside = consent.protected(set(served).difference(served if scope is None else scope))
    if outside:
        summary = f"removing the release reaches nodes outside this run: {listed(outside)}"
        yield Finding("change-beyond-limit", summary, f"run on all GPU nodes, or {guards.ALLOW}")
    pods = gpu_pods_on(api, consent.protected({*served, *(scope or ())}))
    if pods:
        seen = [f"pod {full_name(pod)} on {pod['spec']['nodeName']}" for pod in pods]
        yield Finding("change-interrupts-work", "GPU pods are running", guards.WAIT_OR_ALLOW, seen)


def _remove(call: Call, api: Api, site: Site, ours: list[tuple[Resource, Obj]], added: str | None) -> list[Finding]:
    findings = []
    with lease.held(api, site.namespace, call.progress), workspace() as helm:
        error = (
            read_release(api, site.name, site.namespace)
            and helm.on_cluster(api, site.namespace, "uninstall", site.name).error
        )
        if error:
            raise StopError(helm_failed(site, "uninstall", error))
        _wait_for_operands(api, site.namespace, call)
        each(lambda node: _unlabel(api, node), api.list(Query(NODES, labels="nvidia.com/gpu.present")))
        others = _others_in(api, site.namespace, ours) if added == "namespace" else []
        in_use = [name for name in site.record.crds if not _remove_crd(api, name, site.namespace)]
        for kind, item in ours:
            api.delete(kind, item)
    if site.namespace_object and added == "namespace" and not others:
        _remove_namespace(api, site.namespace_object)
    elif site.namespace_object and added:
        api.patch(
            NAMESPACES,
            site.namespace_object,
            {"metadata": {"labels": {POD_SECURITY: None}, "annotations": {ADDED: None}}},
        )
    kept = [
        *(f"the namespace {site.namespace} holds {name}" for name in others),
        *(f"the CRD {name} has objects" for name in in_use),
    ]
    if kept:
        findings.append(
            Finding(
                "uninstall-kept", "what others use is kept", "delete it if you no longer need it", kept, severity=INFO
            )
        )
    for secret in api.list(Query(SECRETS, labels=selector_for(OURS))):
        if name_of(secret).startswith(SAVED_PREFIX):
            fix = f"to bring it back: {restore_command(namespace_of(secret), name_of(secret))}"
            findings.append(
                Finding("exporter-saved", "an exporter that the bring-up removed is still saved", fix, severity=INFO)
            )
    return findings


def _wait_for_operands(api: Api, namespace: str, call: Call) -> None:
    """The toolkit's pod undoes its change to the runtime as it ends, and the driver's unloads the module."""
    progress, left = Progress(call.progress), []
    with Watch(api, [Query(PODS, namespace)]) as watch:
        for objects in watch.changes(call.params["wait_timeout"] if call.params["wait"] else 0):
            left = [
                pod
                for pod in objects["Pod"]
                if any(key.startswith(DEPLOY) for key in pod["spec"].get("nodeSelector", ()))
            ]
            if not left or not call.params["wait"]:
                return
            progress.show({pod["spec"].get("nodeName", "-"): "the operator's pods to end" for pod in left})
    fix = "check those nodes, then run again"
    raise StopError(
        Finding(
            "wait-timed-out",
            "some of the operator's pods have not ended",
            fix,
            [f"pod {full_name(pod)}" for pod in left],
        )
    )


def _unlabel(api: Api, node: Obj) -> None:
    """The operator leaves its labels behind. One that is "false" is someone's choice."""
    stale = [
        key
        for key, value in labels_of(node).items()
        if (key.startswith(DEPLOY) and value != "false") or key == marks.STATE
    ]
    if stale or proof.read(node):
        api.patch(NODES, node, {"metadata": {"labels": dict.fromkeys(stale), "annotations": {proof.NOTE: None}}})


def _others_in(api: Api, namespace: str, ours: list[tuple[Resource, Obj]]) -> list[str]:
    known = {*_BUILT_IN, *((kind.kind, name_of(item)) for kind, item in ours)}
    try:
        kinds = [kind for kind in api.namespaced_kinds() if kind.kind not in _PASSING_KINDS]
        lists = each(lambda kind: api.list(Query(kind, namespace)), kinds)
    except ApiError as error:
        return [f"objects that cannot be listed ({error.message})"]
    found = ((kind.kind, item) for kind, items in zip(kinds, lists) for item in items)
    return [
        f"{kind} {name_of(item)}"
        for kind, item in found
        if (kind, name_of(item)) not in known
        and not _is_going(item)
        and not (kind == "Job" and "helm.sh/hook" in annotations_of(item))
    ]


def _is_going(item: Obj) -> bool:
    """An object with an owner goes or stays with that."""
    return bool(item["metadata"].get("deletionTimestamp") or owner_of(item))


def _remove_namespace(api: Api, namespace: Obj) -> None:
    """Until it is gone, it refuses a new install."""
    api.delete(NAMESPACES, namespace)
    with Watch(api, [Query(NAMESPACES, fields=f"metadata.name={name_of(namespace)}")]) as watch:
        for objects in watch.changes(_NAMESPACE_SECONDS):
            if not objects["Namespace"]:
                return


def _remove_crd(api: Api, name: str, namespace: str) -> bool:
    crd = api.get(CRDS, name)
    if crd:
        spec = crd["spec"]
        version = next(item["name"] for item in spec["versions"] if item["storage"])
        items = api.list(Query(Resource(spec["names"]["kind"], f"{spec['group']}/{version}", spec["names"]["plural"])))
        if any(not (namespace_of(item) == namespace and _is_going(item)) for item in items):
            return False
        api.delete(CRDS, crd)
    return True
