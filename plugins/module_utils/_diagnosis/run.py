"""One diagnosis: of a live cluster or of a bundle, as a whole or for one pod."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from .._cluster.hosts import NOT_VISITED
from .._cluster.objects import Obj, full_name, name_of, namespace_of
from .._entry import Call
from .._findings import WARNING, Finding, StopError, result
from .._proxy import Proxy
from . import bundle, own_pod, verdict
from .layers import openshift
from .snapshot import Snapshot


def run(call: Call) -> dict[str, Any]:
    params, only = call.params, None
    findings: list[Finding] = []
    namespace, _, name = (params["pod"] or "").rpartition("/")
    wanted = (namespace or "default", name) if name else None
    if params["bundle"]:
        snapshot = bundle.load(Path(params["bundle"]))
    else:
        from .live import observe  # A bundle is spared the import of `kubernetes`.

        snapshot, matches = observe(params, wanted)
        only = list(matches.names.values()) if params["only_hosts"] else None
        visited = [host for host in params["hosts"] or () if host["ssh"]]
        snapshot.unread.extend(f"the host {host['name']}" for host in visited if not host["facts"])
        findings += [] if visited or wanted else [NOT_VISITED]
        findings += map(_unmatched, matches.findings) if snapshot.knows("Node") and not wanted else ()
    logs: dict[tuple[str, str, str], str] = {}
    read = snapshot.log

    def recording(pod: Obj, status: Obj) -> str:
        return logs.setdefault((namespace_of(pod), name_of(pod), bundle.log_name(status)), read(pod, status))

    snapshot.log = recording
    try:
        findings += _about_pod(snapshot, "/".join(wanted)) if wanted else _about_all(snapshot, only, params["proxy"])
    except (AttributeError, LookupError, TypeError) as error:
        if not params["bundle"]:
            raise
        raise bundle.invalid(Path(params["bundle"]), f"an object in it is not whole: {error!r}") from error
    if params["save_bundle"] and not call.check_mode:
        bundle.save(Path(params["save_bundle"]), snapshot, logs)
    looked_at = [name for name in verdict.gpu_nodes(snapshot) if only is None or name in only]
    return {**result(findings, gpu_nodes=looked_at), "failed": False}


def _unmatched(finding: Finding) -> Finding:
    """The facts of such a host are not used. One that has no Node may just not have joined yet."""
    return finding if finding.code == "host-not-the-node" else replace(finding, severity=WARNING)


def _about_all(snapshot: Snapshot, only: list[str] | None, proxy: dict[str, Any] | None) -> list[Finding]:
    mine = openshift.disagreement(snapshot, Proxy.from_option(proxy and {**proxy, "ca_file": None}))
    return [*openshift.in_cluster(snapshot), *verdict.diagnose(snapshot, only), *mine]


def _about_pod(snapshot: Snapshot, name: str) -> list[Finding]:
    pod = next((pod for pod in snapshot.objects.get("Pod", ()) if full_name(pod) == name), None)
    if pod is None:
        fix = (
            "name it as namespace/name; if it was never made, read the events of its owner, which may name a "
            "RuntimeClass that is not there"
        )
        raise StopError(
            Finding(
                "pod-not-found", f"there is no pod {name}", fix, [f"may not read {what}" for what in snapshot.unread]
            )
        )
    return own_pod.explain(snapshot, pod)
