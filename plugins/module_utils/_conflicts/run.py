"""Save, then remove, the competitors in the cluster that may go."""

from __future__ import annotations

import json
from typing import Any

from .._cluster import hosts
from .._cluster.api import Api, each
from .._cluster.objects import Obj, annotations_of, is_ready, name_of, namespace_of
from .._cluster.resources import ADDONS, DAEMON_SETS, HELM_CHARTS, NODES, SECRETS, Query, Resource
from .._cluster.watch import Watch
from .._entry import Call
from .._findings import INFO, Finding, StopError, result, stop_on_errors
from .._programs import came_back
from .._progress import Progress
from .._release.helm import workspace
from .._release.stored import our_secret
from .._values.tree import merge
from . import find, owners, rancher, registration
from .decide import decide
from .owners import Owner, restore_command
from .situation import Situation


def run(call: Call) -> dict[str, Any]:
    params = call.params
    api = Api(params)
    if params["plugin_restarts"] is not None:
        registration.mark(api, () if call.check_mode else params["plugin_restarts"])
        return result([], changed=bool(params["plugin_restarts"]))
    nodes, daemonsets = each(api.list, map(Query, (NODES, DAEMON_SETS)))
    situation = _situation(params, nodes)
    if params["expect_gone"] is not None:
        found = owners.group(api, find.observe(api, daemonsets, situation.scope))
        return result([came_back(owner.title) for owner in found if owner.title in params["expect_gone"]])
    return _remove_all(api, daemonsets, situation, call)


def _remove_all(api: Api, daemonsets: list[Obj], situation: Situation, call: Call) -> dict[str, Any]:
    decision, planned = decide(api, daemonsets, situation), call.params["planned"]
    findings = decision.cluster_findings
    if planned is None:
        findings += [finding for finding in decision.keep_findings if finding.node is None]
    else:  # The plan has judged the keeps. What it did not show waits for the next one.
        unplanned = [owner for owner in decision.in_cluster if owner.title not in planned]
        decision.staying += [item for owner in unplanned for item in owner.workloads]
        decision.in_cluster = [owner for owner in decision.in_cluster if owner.title in planned]
    stop_on_errors(finding for finding in findings if finding.node is None)
    going, owed = decision.in_cluster, registration.owed(situation.nodes)
    restarts = owed | registration.due(api, daemonsets, decision)
    if not call.check_mode:
        try:
            registration.mark(api, restarts - owed)
            for owner in going:
                findings.append(_remove(api, owner, call))
                _wait_until_gone(api, owner, situation, call)
            if restarts:
                marked = [situation.nodes[name] for name in restarts]
                findings.append(registration.restart(api, daemonsets, decision, marked, call.params["timeout"]))
        except StopError as error:  # Reported with what is gone so far, and how to get that back.
            findings += error.findings
    titles = [owner.title for owner in going]
    return result(
        findings,
        changed=bool(going or restarts),
        removed=titles,
        diff={"before": "".join(f"{title}\n" for title in titles), "after": ""},
    )


def _situation(params: dict[str, Any], nodes: list[Obj]) -> Situation:
    by_name = {name_of(node): node for node in nodes}
    matches = hosts.match(hosts.read_hosts(params["hosts"] or ()), nodes)
    if params["hosts"] is not None:
        replaced, scope = list(matches.usable), list(matches.names.values())
    else:
        replaced = list(by_name) if params["nodes"] is None else params["nodes"]
        scope = params["scope"] or replaced
    replaced = [name for name in replaced if name in by_name and is_ready(by_name[name])]
    facts = {name: host.facts for name, host in matches.usable.items() if host.facts}
    values = merge({"devicePlugin": {"enabled": False}, "gfd": {"enabled": False}}, params["operator_values"])
    consent = hosts.consent(params["hosts"] or (), nodes, default=params["allow_disruption"])
    keeps = hosts.keeps(params["hosts"] or (), nodes)
    return Situation(replaced, scope, values, params["namespace"], params["keep"], consent, by_name, facts, keeps)


def _remove(api: Api, owner: Owner, call: Call) -> Finding:
    first = owner.workloads[0]
    namespace, name = owner.saved_in
    saved = json.dumps({"apiVersion": "v1", "kind": "List", "items": _restorable(owner)})
    api.apply(SECRETS, our_secret(name, namespace, {"restore": saved}))
    error = _remove_at_the_top(api, owner, call.params["rancher"])
    if error:
        raise StopError(
            Finding("exporter-not-removed", f"could not remove {owner.title}", "clear the cause and run again", [error])
        )
    code = "exporter-removed" if "exporter" in first.program else "conflict-removed"
    fix = f"to bring it back: {restore_command(namespace, name)}"
    return Finding(
        code,
        f"removed the {first.program} in {owner.title}",
        fix,
        [f"saved in the Secret {namespace}/{name}"],
        severity=INFO,
    )


def _remove_at_the_top(api: Api, owner: Owner, rancher_api: dict[str, Any] | None) -> str:
    release, chart = owner.release, owner.helm_chart
    if owner.addon:
        api.delete(ADDONS, owner.addon)
    if chart:
        api.delete(HELM_CHARTS, chart)
    if chart and "helmcharts.helm.cattle.io/unmanaged" not in annotations_of(chart):
        return ""  # Its controller runs Helm.
    if release and owner.is_rancher_app and rancher_api:
        return rancher.uninstall(api, rancher_api, release)
    with workspace() as helm:
        error = helm.on_cluster(api, release.namespace, "uninstall", release.name).error if release else ""
    for workload in () if error else owner.workloads:  # Helm leaves what is marked "keep".
        api.delete(workload.resource, workload.item, preconditions={"uid": workload.item["metadata"]["uid"]})
    return error


def _wait_until_gone(api: Api, owner: Owner, situation: Situation, call: Call) -> None:
    """Its pods too, which hold the port. One on a node that is down can linger."""
    queries = {
        query
        for item in owner.workloads
        for query in (
            item.pod_query,
            Query(item.resource, namespace_of(item.item), fields=f"metadata.name={name_of(item.item)}"),
        )
    }
    up = {name for name in owner.nodes if is_ready(situation.nodes[name])}
    progress, left = Progress(call.progress), []
    with Watch(api, list(queries)) as watch:
        for objects in watch.changes(call.params["timeout"]):
            left = [
                item.title
                for item in owner.workloads
                if name_of(item.item) in map(name_of, objects[item.resource.kind])
            ]
            left += [
                f"pod {name_of(pod)}"
                for pod in objects["Pod"]
                if pod["spec"].get("nodeName") in up and any(item.owns(pod) for item in owner.workloads)
            ]
            if not left:
                return
            progress.show({owner.title: "its pods to end"})
    summary = f"{owner.title} is still there, {call.params['timeout']} s after its removal"
    raise StopError(
        Finding(
            "exporter-not-removed",
            summary,
            "look for a failed uninstall Job, or for another owner that puts it back",
            left,
        )
    )


def _restorable(owner: Owner) -> list[Obj]:
    """With Helm's own record and marks among them, the objects come back as the release that they were."""
    release = owner.release
    if owner.helm_chart and "helmcharts.helm.cattle.io/unmanaged" not in annotations_of(owner.helm_chart):
        return [_as_manifest(HELM_CHARTS, owner.helm_chart)]
    live = [_as_manifest(item.resource, item.item) for item in owner.workloads]
    live += [_as_manifest(HELM_CHARTS, owner.helm_chart)] if owner.helm_chart else []
    if release is None:
        return live
    marks = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace},
    }
    known = {(item["kind"], name_of(item)) for item in live}
    rest = [
        merge({"metadata": {"namespace": release.namespace}}, item, {"metadata": marks})
        for item in release.objects
        if (item["kind"], name_of(item)) not in known
    ]
    return [*rest, *live, _as_manifest(SECRETS, release.secret)]


def _as_manifest(resource: Resource, item: Obj) -> Obj:
    metadata = {
        key: value for key, value in item["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
    }
    return {
        **{key: value for key, value in item.items() if key != "status"},
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": metadata,
    }
