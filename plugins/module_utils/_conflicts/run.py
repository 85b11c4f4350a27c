"""Save, then remove, the exporters that may go."""

from __future__ import annotations

import json
from typing import Any, Collection

from .._cluster.api import Api
from .._cluster.objects import Obj, name_of, namespace_of
from .._cluster.resources import DAEMON_SETS, NODES, SECRETS, Query
from .._entry import Call
from .._findings import INFO, Finding, StopError, result, stop_on_errors
from .._release.helm import workspace
from .._release.operands import EXPORTER
from .._release.stored import our_secret
from .._values.tree import Values, merge
from . import find, scraping
from .find import Exporter

SAVED_PREFIX = "gpuops-bringup-saved-"


def decide(
    api: Api,
    daemonsets: list[Obj],
    nodes: tuple[Collection[str], Collection[str]],
    operator: tuple[Values, str],
    *,
    allow_disruption: bool,
) -> tuple[list[Exporter], list[Finding]]:
    """`nodes` are those to bring up, and all of this run. `operator` is the release's values and namespace."""
    going, findings = [], []
    for exporter in find.observe(api, daemonsets) if EXPORTER.enabled(operator[0]) else ():
        objection = find.objection(exporter, *nodes, allow_disruption=allow_disruption) or scraping.gap(
            scraping.observe(api, namespace_of(exporter.daemonset)), exporter, *operator
        )
        if objection:
            findings.append(objection)
        else:
            going.append(exporter)
    return going, findings


def run(call: Call) -> dict[str, Any]:
    params = call.params
    api = Api(params)
    nodes = [name_of(node) for node in api.list(Query(NODES))] if params["nodes"] is None else params["nodes"]
    operator = {"dcgmExporter": params["operator_exporter"]}, params["namespace"]
    going, findings = decide(
        api,
        api.list(Query(DAEMON_SETS)),
        (nodes, params["scope"] or nodes),
        operator,
        allow_disruption=params["allow_disruption"],
    )
    stop_on_errors(findings)
    if not call.check_mode:
        findings += [_remove(api, exporter) for exporter in going]
    titles = [exporter.title for exporter in going]
    return result(
        findings,
        changed=bool(going),
        removed=titles,
        diff={"before": "".join(f"{title}\n" for title in titles), "after": ""},
    )


def restore_command(namespace: str, secret: str) -> str:
    return f"kubectl get secret -n {namespace} {secret} -o jsonpath={{.data.restore}} | base64 -d | kubectl apply -f -"


def _remove(api: Api, exporter: Exporter) -> Finding:
    release, daemonset = exporter.release, exporter.daemonset
    namespace = release.namespace if release else namespace_of(daemonset)
    name = f"{SAVED_PREFIX}{name_of(daemonset)[:200]}-{daemonset['metadata']['uid'][:8]}"
    saved = {"apiVersion": "v1", "kind": "List", "items": _restorable(exporter)}
    api.apply(SECRETS, our_secret(name, namespace, {"restore": json.dumps(saved)}))
    if release:
        with workspace() as helm:
            error = helm.on_cluster(api, namespace, "uninstall", release.name).error
        if error:
            raise StopError(
                Finding(
                    "exporter-not-removed",
                    f"could not remove {exporter.title}",
                    "clear the cause and run again",
                    [error],
                )
            )
    api.delete(
        DAEMON_SETS, daemonset, preconditions={"uid": daemonset["metadata"]["uid"]}
    )  # Helm leaves what is marked "keep".
    return Finding(
        "exporter-removed",
        f"removed the exporter in {exporter.title}",
        f"to bring it back: {restore_command(namespace, name)}",
        [f"saved in the Secret {namespace}/{name}"],
        severity=INFO,
    )


def _restorable(exporter: Exporter) -> list[Obj]:
    """With Helm's own record and marks among them, the objects come back as the release that they were."""
    release = exporter.release
    live = [_as_manifest(exporter.daemonset, "apps/v1", "DaemonSet")]
    if release is None:
        return live
    marks = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace},
    }
    rest = [
        merge({"metadata": {"namespace": release.namespace}}, item, {"metadata": marks})
        for item in release.objects
        if item["kind"] != "DaemonSet"
    ]
    return [*rest, *live, _as_manifest(release.secret, "v1", "Secret")]


def _as_manifest(item: Obj, api_version: str, kind: str) -> Obj:
    metadata = {
        key: value for key, value in item["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
    }
    return {
        **{key: value for key, value in item.items() if key != "status"},
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata,
    }
