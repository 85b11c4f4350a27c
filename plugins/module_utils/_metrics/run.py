"""Do the nodes' series reach Prometheus? Ask, and while a link may still heal, ask again."""

from __future__ import annotations

import time
from typing import Any, Mapping, Sequence

from .._cluster import hosts, nodes
from .._cluster.api import Api
from .._cluster.objects import Obj, name_of
from .._cluster.resources import NODES, PROMETHEUSES, Query
from .._diagnosis.snapshot import Snapshot
from .._entry import Call
from .._findings import Finding, StopError, result
from .._host.model import HostFacts
from .._progress import Progress
from . import decide, observe
from .decide import Chain, Verdict
from .model import Target
from .settings import problems

_LONGEST_PAUSE = 5  # Prometheus has nothing to watch.


def run(call: Call) -> dict[str, Any]:
    params = call.params
    settings = params["prometheus"] or {}
    wrong = problems(settings)
    if wrong:
        raise StopError(Finding("options-invalid", "the option prometheus is not valid", "correct it", wrong))
    settings = settings if settings.get("url") or settings.get("service") else None
    if params["hosts"] is None and params["nodes"] == []:
        return _outcome([])
    api = Api(params)
    if not (settings or api.serves(PROMETHEUSES)):
        return _outcome([decide.NO_PROMETHEUS])
    seen = observe.snapshot(api)
    if not (settings or seen.all("Prometheus")):
        return _outcome([decide.NO_PROMETHEUS if seen.knows("Prometheus") else decide.forbidden(seen.unread)])
    fleet = {name_of(node): node for node in api.list(Query(NODES))}
    matches = hosts.match(hosts.read_hosts(params["hosts"] or ()), list(fleet.values()))
    wanted: dict[str, HostFacts | None]
    if params["hosts"] is not None:
        wanted = {name: host.facts for name, host in matches.usable.items()}
    else:
        wanted = dict.fromkeys(params["nodes"] or (name for name, node in fleet.items() if nodes.has_gpu(node)))
    findings = [*matches.findings, *(nodes.not_found(name) for name in wanted if name not in fleet)]
    verdicts, silent = _follow(
        call, api, seen, fleet, {name: wanted[name] for name in wanted if name in fleet}, settings
    )
    if silent and any(verdict.status != decide.PROVED for verdict in verdicts.values()):
        findings.append(decide.unreachable(silent))
    findings += [finding for verdict in verdicts.values() for finding in verdict.findings]
    rows = [{"name": name, "status": verdict.status, "gpus": verdict.gpus} for name, verdict in verdicts.items()]
    return {**_outcome(findings, rows), "hosts": matches.names}


def _follow(
    call: Call,
    api: Api,
    seen: Snapshot,
    fleet: Mapping[str, Obj],
    wanted: Mapping[str, HostFacts | None],
    settings: Mapping[str, Any] | None,
) -> tuple[dict[str, Verdict], list[str]]:
    deadline, pause, progress = time.monotonic() + call.params["timeout"], 1.0, Progress(call.progress)
    earlier: list[Target] = []
    while True:
        asked = observe.Round(api, seen, settings)
        chain = Chain(seen, fleet, asked.answers, named=bool(settings))
        if not all(map(chain.has_series, wanted)):
            asked.add_targets()
            chain = Chain(seen, fleet, asked.answers, named=bool(settings), earlier=earlier)
        verdicts = {name: chain.verdict(name, facts) for name, facts in wanted.items()}
        waiting = {name: verdict.waiting for name, verdict in verdicts.items() if verdict.waiting}
        left = deadline - time.monotonic()
        if not waiting or left <= 0:
            return verdicts, asked.problems
        earlier = asked.answers.targets
        progress.show(waiting)
        time.sleep(min(pause, left))
        pause, seen = min(1.5 * pause, _LONGEST_PAUSE), observe.snapshot(api)


def _outcome(findings: Sequence[Finding], rows: Sequence[Mapping[str, Any]] = ()) -> dict[str, Any]:
    return {**result(findings, nodes=list(rows)), "failed": False}
