"""The plan on OpenShift: change nothing, and verify what OLM installed."""

from __future__ import annotations

from typing import Any

from .._cluster.api import Api, each
from .._cluster.resources import Query
from .._diagnosis.layers import openshift
from .._diagnosis.snapshot import Snapshot
from .._findings import WARNING, Finding
from .._release.request import Request
from .._release.site import Site

NO_STEPS: dict[str, Any] = {
    "runtime": {},
    "runtime_proxy": {"hosts": {}},
    "conflicts": {"cluster": [], "hosts": {}, "changes": []},
}


def findings(api: Api, site: Site, request: Request, driver_version: str | None) -> list[Finding]:
    objects = dict(zip((kind.kind for kind in openshift.KINDS), each(api.list, map(Query, openshift.KINDS))))
    snapshot = Snapshot({**objects, "ClusterPolicy": [site.policy] if site.policy else []}, lambda *_: "")
    found = [*openshift.in_cluster(snapshot), *openshift.disagreement(snapshot, request.proxy)]
    if request.settings.values or driver_version:
        summary = "Helm values and gpu_operator_driver_version have no effect on an operator that OLM installed"
        found.append(Finding("values-ignored", summary, "edit the ClusterPolicy instead", severity=WARNING))
    return found
