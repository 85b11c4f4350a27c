"""Ask the API server, before any change, whether the account may do what the run will."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from .._findings import Finding
from .api import Api, each
from .resources import ACCESS_REVIEWS


@dataclass(frozen=True, order=True)
class Right:
    """`resource` is written as kubectl takes it: pods/log, daemonsets.apps."""

    verb: str
    resource: str
    namespace: str = ""


def rights(verbs: str, resources: str, namespace: str = "") -> list[Right]:
    return [Right(verb, resource, namespace) for resource in resources.split() for verb in verbs.split()]


def missing(api: Api, needed: Iterable[Right]) -> list[Finding]:
    def allowed(right: Right) -> bool:
        name, _, subresource = right.resource.partition("/")
        resource, _, group = name.partition(".")
        attributes = {"verb": right.verb, "group": group, "resource": resource, "subresource": subresource}
        review = {"metadata": {}, "spec": {"resourceAttributes": {**attributes, "namespace": right.namespace}}}
        return bool(api.create(ACCESS_REVIEWS, review)["status"]["allowed"])

    asked = sorted(set(needed))
    refused = [right for right, granted in zip(asked, each(allowed, asked)) if not granted]
    seen = [f"may not {item.verb} {item.resource}" + (item.namespace and f" in {item.namespace}") for item in refused]
    fix = "grant these rights, or use another kubeconfig; installing the operator's chart takes cluster-admin"
    return [Finding("rights-missing", "the account lacks rights that this run needs", fix, seen)] if seen else []
