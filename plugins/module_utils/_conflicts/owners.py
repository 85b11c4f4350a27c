"""Follow a workload to its top owner, where it has to be removed if it is to stay gone."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

from .._cluster.api import Api
from .._cluster.objects import Obj, annotations_of, full_name, labels_of, name_of, namespace_of, owner_of
from .._cluster.resources import ADDONS, APPLICATIONS, HELM_CHARTS, Query
from .._release.stored import Release, read_release, release_of
from .find import Workload
from .keep import spellings

SAVED_PREFIX = "gpuops-bringup-saved-"
_OBJECT_SET = "objectset.rio.cattle.io/"


@dataclass
class Owner:
    """Owners nest: a manifest of RKE2 or k3s (`addon`) can hold a HelmChart, which makes a release.

    `manager` is something that we cannot change, and `change` is what to do there.
    """

    workloads: list[Workload] = field(default_factory=list)
    release: Release | None = None
    helm_chart: Obj | None = None
    addon: Obj | None = None
    manager: str = ""
    change: str = ""

    @property
    def title(self) -> str:
        if self.addon:
            return f"manifest {self.manifest}"
        if self.helm_chart:
            return f"HelmChart {full_name(self.helm_chart)}"
        if self.release:
            return (
                f"{'Rancher App' if self.is_rancher_app else 'Helm release'} "
                f"{self.release.namespace}/{self.release.name}"
            )
        return self.workloads[0].title

    @property
    def manifest(self) -> str:
        return str(self.addon["spec"]["source"]) if self.addon else ""

    @property
    def is_rancher_app(self) -> bool:
        """Rancher mirrors every release as an App, so only these marks show that it installed one."""
        release = self.release
        notes = {**labels_of(release.secret), **(release.chart.metadata.get("annotations") or {})} if release else {}
        return "catalog.cattle.io/cluster-repo-name" in notes or "catalog.cattle.io/ui-source-repo" in notes

    @property
    def nodes(self) -> frozenset[str]:
        return frozenset(node for workload in self.workloads for node in workload.nodes)

    @property
    def saved_in(self) -> tuple[str, str]:
        """The namespace and name of the Secret that takes its copy."""
        first = self.workloads[0].item
        digest = hashlib.sha256(first["metadata"]["uid"].encode()).hexdigest()[:8]
        namespace = self.release.namespace if self.release else namespace_of(first)
        return namespace, f"{SAVED_PREFIX}{name_of(first)[:200]}-{digest}"

    @property
    def restore_command(self) -> str:
        return restore_command(*self.saved_in)

    @property
    def names(self) -> set[str]:
        """By which a user can ask to keep it."""
        objects = [(workload.resource.kind, workload.item) for workload in self.workloads]
        objects += [("Pod", pod) for workload in self.workloads for pod in workload.pods]
        objects += [("HelmChart", self.helm_chart)] if self.helm_chart else []
        places = [(kind, name_of(item), namespace_of(item)) for kind, item in objects]
        jobs = [workload.item for workload in self.workloads if owner_of(workload.item).get("kind") == "Job"]
        places += [("Job", owner_of(pod)["name"], namespace_of(pod)) for pod in jobs]
        places += [("release", self.release.name, self.release.namespace)] if self.release else []
        files = [self.manifest, self.manifest.rpartition("/")[2], name_of(self.addon)] if self.addon else []
        places += [("manifest", file, "") for file in files]
        return {name for place in places for name in spellings(*place)}


def restore_command(namespace: str, secret: str) -> str:
    return f"kubectl get secret -n {namespace} {secret} -o jsonpath={{.data.restore}} | base64 -d | kubectl apply -f -"


def group(api: Api, workloads: list[Workload]) -> list[Owner]:
    owners: dict[str, Owner] = {}
    helm_charts = api.list(Query(HELM_CHARTS)) if any(release_of(workload.item) for workload in workloads) else []
    for workload in workloads:
        owner = _follow(api, workload, helm_charts)
        if owners.setdefault(owner.title, owner) is not owner:
            owners[owner.title].workloads.append(workload)
    return list(owners.values())


def _follow(api: Api, workload: Workload, helm_charts: list[Obj]) -> Owner:
    owner, place = Owner([workload]), release_of(workload.item)
    release = read_release(api, *place) if place else None
    if place and (release is None or _holds(release, workload)):
        owner.release = release
        owner.helm_chart = next(
            (
                chart
                for chart in helm_charts
                if (name_of(chart), chart["spec"].get("targetNamespace") or namespace_of(chart)) == place
            ),
            None,
        )
    top, kind = (owner.helm_chart, "HelmChart") if owner.helm_chart else (workload.item, workload.resource.kind)
    notes = annotations_of(top)
    if notes.get(f"{_OBJECT_SET}owner-gvk", "").endswith("Kind=Addon"):
        owner.addon = api.get(ADDONS, notes[f"{_OBJECT_SET}owner-name"], notes[f"{_OBJECT_SET}owner-namespace"])
    elif not workload.is_static:
        owner.manager, owner.change = _manager(api, top, kind, None if owner.helm_chart else owner.release)
    return owner


def _holds(release: Release, workload: Workload) -> bool:
    """A copy of a release's object has its annotations too."""
    return any(
        f"{item['kind']} {namespace_of(item) or release.namespace}/{name_of(item)}" == workload.title
        for item in release.objects
    )


def _manager(api: Api, item: Obj, kind: str, release: Release | None) -> tuple[str, str]:
    marks, in_git = (
        {**labels_of(item), **annotations_of(item)},
        f"remove {kind} {full_name(item)} from its source in Git",
    )
    for tool, name in (("helm", "HelmRelease"), ("kustomize", "Kustomization")):
        found = "/".join(marks.get(f"{tool}.toolkit.fluxcd.io/{key}", "") for key in ("namespace", "name"))
        if found != "/":
            change = "delete that in Git, and resume it first if it is suspended" if tool == "helm" else in_git
            return f"Flux's {name} {found}", change
    application = _argo_application(api, item, kind, marks, has_release=release is not None)
    if application:
        return (
            f"Argo CD's Application {application}",
            f"{in_git} and sync with pruning; or delete the Application, with its resources finalizer",
        )
    bundle = ((release and release.chart.metadata.get("annotations")) or {}).get("fleet.cattle.io/bundle-id")
    if bundle or marks.get(f"{_OBJECT_SET}id"):
        return (
            f"Fleet's bundle {bundle or marks[f'{_OBJECT_SET}id']}",
            "change its GitRepo or Bundle on the management cluster, without keepResources",
        )
    if "addonmanager.kubernetes.io/mode" in marks:
        return "the cluster's add-on manager", "turn the add-on off"
    above = owner_of(item)
    return (f"{above['kind']} {above['name']}", "remove it there") if above else ("", "")


def _argo_application(api: Api, item: Obj, kind: str, marks: dict[str, str], *, has_release: bool) -> str | None:
    """A tracking ID counts only on the object that it names. Helm charts set the older label too."""
    application, _, rest = marks.get("argocd.argoproj.io/tracking-id", "").partition(":")
    if rest.endswith(f"/{kind}:{full_name(item)}"):
        return application
    instance = None if has_release else marks.get("app.kubernetes.io/instance")
    known = instance and api.list(Query(APPLICATIONS, fields=f"metadata.name={instance}"))
    return marks.get("argocd.argoproj.io/instance") or (instance if known else None)
