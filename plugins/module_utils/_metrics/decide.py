"""Follow each node's chain to its first broken link: exporter, monitor, target, series, kube-state-metrics.

A link is an error only where a scrape is meant to happen, and the kubelet or Prometheus itself shows it broken.
What is merely not found may be collected in a way that we cannot see, and is a warning.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Iterable, Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from .._cluster import hardware, nodes, proof
from .._cluster.objects import Obj, full_name, is_ready, labels_of, name_of, search
from .._diagnosis.layers import monitoring
from .._diagnosis.snapshot import Snapshot, seconds_of
from .._findings import ERROR, INFO, WARNING, Finding, errors
from .._host.model import HostFacts
from .._programs import PORT
from .._release.operands import EXPORTER, PLUGIN
from .model import ALLOCATABLE, KINDS, Answers, Series, Target
from .monitor import monitor_in, readers

PROVED, PARTIAL, FAILED, UNKNOWN = "proved", "partial", "failed", "unknown"
_FRESH_SECONDS = 120  # Or two scrape intervals, if that is longer.
_START_SECONDS = 90  # For an exporter to listen and collect, and for kube-state-metrics to be scraped.
_RELOAD_SECONDS = 300  # For a new monitor to reach Prometheus's config.
_STUCK = ("CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_DROPPED = re.compile(r"deadline exceeded|timeout|no route to host", re.IGNORECASE)
_OFF = "or set gpu_verify_metrics: false"


@dataclass(frozen=True)
class Verdict:
    """While it is `waiting` for something, its findings are what to say if that never comes."""

    status: str
    findings: Sequence[Finding] = ()
    waiting: str = ""
    gpus: int | None = None


def not_checked(reason: str, fix: str, seen: Sequence[str] = (), severity: str = INFO) -> Finding:
    return Finding("metrics-not-checked", f"metrics were not checked: {reason}", fix, seen, severity=severity)


NO_PROMETHEUS = not_checked("the cluster has no Prometheus object", f"name one in gpu_verify_prometheus, {_OFF}")


def forbidden(unread: Sequence[str]) -> Finding:
    return not_checked("the account may not read all that it takes", f"grant these rights, {_OFF}", unread)


def unreachable(problems: Sequence[str]) -> Finding:
    fix = f"let the account get pods/proxy in its namespace, or give its url in gpu_verify_prometheus, {_OFF}"
    return Finding("prometheus-unreachable", "Prometheus could not be asked", fix, problems, severity=WARNING)


class Chain:
    """`named` is true if the user said which Prometheus must have the series.

    `earlier` are the targets as an earlier round of this run saw them.
    """

    def __init__(
        self,
        seen: Snapshot,
        fleet: Mapping[str, Obj],
        answers: Answers,
        *,
        named: bool = False,
        earlier: Iterable[Target] = (),
    ) -> None:
        self._seen, self._fleet, self._answers = seen, fleet, answers
        self._earlier = _by_address(earlier)
        self._pods = {pod["spec"].get("nodeName"): pod for pod in seen.all("Pod")}
        self._monitor = [replace(finding, severity=WARNING) for finding in monitoring.in_cluster(seen)]
        self._meant = named or bool(readers(seen))
        self._series = self._by_node()
        self._targets = _by_address(answers.targets)

    def verdict(self, name: str, facts: HostFacts | None = None) -> Verdict:
        series = self._series.get(name)
        verdict = self._of_series(name, series, facts) if series else self._why_none(name)
        return replace(verdict, findings=[finding.on(name) for finding in verdict.findings])

    def has_series(self, name: str) -> bool:
        return name in self._series

    def _by_node(self) -> dict[str, list[Series]]:
        """Fresh series only. A sample from before the exporter started is an earlier exporter's."""
        index = {key: name for name, pod in self._pods.items() for key in (name_of(pod), search("status.podIP", pod))}
        index.update({name: name for name in self._fleet})
        homes = {
            series.uuid: index[place]
            for series in self._answers.series
            for place in reversed(series.places)
            if place in index
        }
        interval = search("spec.endpoints[0].interval", monitor_in(self._seen)) or ""
        seconds = sum(int(n) * {"s": 1, "m": 60}[unit] for n, unit in re.findall(r"(\d+)([ms])(?!s)", interval))
        oldest = self._answers.now - max(_FRESH_SECONDS, 2 * seconds)
        since = {name: max(oldest, _started(pod)) for name, pod in self._pods.items()}
        found: dict[str, list[Series]] = {}
        for series in self._answers.series:
            name = homes.get(series.uuid)
            if name and series.time >= since.get(name, oldest):
                found.setdefault(name, []).append(series)
        return found

    def _why_none(self, name: str) -> Verdict:
        if self._seen.unread and not (self._seen.knows("Pod") and self._meant):
            return Verdict(UNKNOWN, [forbidden(self._seen.unread)])
        if not self._runs_exporter(name):
            reason = "the GPU Operator runs no exporter on the node"
            return Verdict(UNKNOWN, [not_checked(reason, f"set dcgmExporter.enabled: true in its values, {_OFF}")])
        pod = self._pods.get(name)
        if not (pod and is_ready(pod)):
            return self._exporter_down(pod)
        target = self._targets.get(search("status.podIP", pod))
        if target:
            return self._of_target(target, pod)
        if self._monitor or not self._answers.now:
            return Verdict(UNKNOWN, self._monitor)
        return self._no_target(pod)

    def _runs_exporter(self, name: str) -> bool:
        policy, label = self._seen.policy, labels_of(self._fleet[name]).get(EXPORTER.label)
        return self._seen.knows("Pod") and EXPORTER.enabled(policy["spec"]) and label == "true"

    def _exporter_down(self, pod: Obj | None) -> Verdict:
        reasons = search("status.[initContainerStatuses, containerStatuses][][].state.waiting.reason", pod) or []
        finding = Finding(
            "exporter-not-ready",
            "the DCGM exporter does not answer",
            "run the playbook gpuops.bringup.diagnose, which reads its log",
            [f"pod {full_name(pod)}: {', '.join(reasons) or 'not ready'}" if pod else "the node has no exporter pod"],
            severity=ERROR if self._meant else WARNING,
        )
        may_heal = self._meant and not set(reasons).intersection(_STUCK)
        return Verdict(FAILED if self._meant else UNKNOWN, [finding], "the exporter" * may_heal)

    def _no_target(self, pod: Obj) -> Verdict:
        objects = [monitor_in(self._seen), self._seen.policy, *self._seen.all("Prometheus")]
        changed = max([_started(pod), *map(seconds_of, search("[].metadata.managedFields[].time", objects))])
        finding = Finding(
            "scrape-target-missing",
            "Prometheus has no target for the exporter",
            "let its service account list services, endpoints and pods in the operator's namespace, and look for "
            f"an event that rejects the ServiceMonitor; with no Prometheus operator, add a job for port {PORT}",
            [f"pod {full_name(pod)} is ready at {search('status.podIP', pod)}"],
            severity=WARNING,
        )
        if self._seen.all("Prometheus") and not monitor_in(self._seen):
            summary = "the exporter's ServiceMonitor is asked for, and the operator has not made it"
            finding = Finding("servicemonitor-absent", summary, "read the operator's log", severity=WARNING)
        recent = self._answers.now - changed < _RELOAD_SECONDS
        return Verdict(UNKNOWN, [finding], "Prometheus to find the exporter" * recent)

    def _of_target(self, target: Target, pod: Obj) -> Verdict:
        seen = [f"target {target.url}: {target.error or target.health}"]
        # It takes two scrapes to be sure: one can be lost, or end between the query and the look at the targets.
        before = self._earlier.get(search("status.podIP", pod), target)
        again = before.health == target.health and before.scraped != target.scraped
        if target.health != "down":
            if target.health == "up" and again and not self._is_young(pod):
                return Verdict(FAILED, [_series_missing("no GPU of the node has series", seen)])
            summary = "the exporter's first series have not arrived yet"
            late = Finding("metrics-late", summary, "run again, or raise gpu_verify_metrics_timeout", seen)
            return Verdict(UNKNOWN, [replace(late, severity=WARNING)], "the first scrape")
        dropped = bool(_DROPPED.search(target.error))
        if dropped and not pod["spec"].get("hostNetwork"):
            finding = Finding(
                "scrape-dropped",
                "Prometheus's scrape gets no answer from the exporter's pod address",
                f"let Prometheus reach pods on port {PORT} (NetworkPolicy, the firewall between nodes); or set "
                "dcgmExporter.hostNetwork: true (chart v26.3 or later), which restarts only the exporters",
                seen,
            )
        else:
            fix = f"open port {PORT} to Prometheus" if dropped else "read the exporter's log"
            finding = Finding("scrape-failed", "Prometheus cannot scrape the exporter", fix, seen)
        # An exporter that has just started refuses connections.
        return Verdict(FAILED, [finding], "" if again and (dropped or not self._is_young(pod)) else "the next scrape")

    def _of_series(self, name: str, series: Sequence[Series], facts: HostFacts | None) -> Verdict:
        uuids = sorted({item.uuid for item in series})
        expected = self._gpus_of(self._fleet[name], facts)
        findings = list(_gaps(series, uuids, expected))
        if not (self._meant and self._runs_exporter(name)):
            findings = [replace(finding, severity=WARNING) for finding in findings]
        status = FAILED if errors(findings) else PARTIAL if findings else PROVED
        findings += self._state_metrics(name)
        waiting = "the remaining series" if findings and self._is_young(self._pods.get(name)) else ""
        return Verdict(status, [*findings, *_duplicates(series)], waiting, len(uuids))

    def _gpus_of(self, node: Obj, facts: HostFacts | None) -> int | None:
        """Slices are not GPUs, so capacity counts only where the plugin has no config that could make any.

        A GPU in MIG mode has series only for its instances, and may have none. One that has passed has some.
        """
        record = proof.read(node)
        proved = record.gpus if record and record.state == proof.PASSED else None
        known, capacity = hardware.of(node, facts), nodes.gpu_resources(node, "capacity")
        if (
            known.mig
            or labels_of(node).get("nvidia.com/mig.config", "all-disabled") != "all-disabled"
            or any("mig-" in name for name in capacity)
        ):
            return proved
        spec = self._seen.policy.get("spec")
        plain = spec and PLUGIN.enabled(spec) and not search("devicePlugin.config.name", spec)
        return known.count or (capacity.get(nodes.GPU) if plain else proved)

    def _state_metrics(self, name: str) -> Iterator[Finding]:
        amounts, offered = self._answers.allocatable.get(name, {}), nodes.allocatable(self._fleet[name])
        shown = sum(amount for resource, amount in amounts.items() if resource != "cpu")
        if self._answers.allocatable and shown != offered:
            yield Finding(
                "allocatable-series-differs",
                f"{ALLOCATABLE} does not show the node's GPUs",
                "see whether kube-state-metrics is up to date, and whether a relabelling drops nvidia_com_gpu",
                [f"the node offers {offered}, and the series " + (f"says {shown:g}" if shown else "has none")],
                severity=WARNING,
            )

    def _is_young(self, pod: Obj | None) -> bool:
        return bool(pod and self._answers.now - _started(pod) < _START_SECONDS)


def _by_address(targets: Iterable[Target]) -> dict[str | None, Target]:
    """The exporters' targets. If one Prometheus reaches an exporter, another's failure does not count."""
    ordered = sorted(targets, key=lambda target: target.health != "down")
    return {url.hostname: target for target in ordered for url in [urlsplit(target.url)] if url.port == PORT}


def _started(pod: Obj) -> float:
    times = search("[metadata.creationTimestamp, status.containerStatuses[].state.running.startedAt][]", pod)
    return max(map(seconds_of, times), default=0)


def _series_missing(summary: str, seen: Sequence[str]) -> Finding:
    fix = "read the exporter's log, and check the GPUs that it watches, and any relabelling that drops series"
    return Finding("gpu-series-missing", f"{summary} in Prometheus", fix, seen)


def _gaps(series: Sequence[Series], uuids: Sequence[str], expected: int | None) -> Iterator[Finding]:
    if expected and len(uuids) < expected:
        yield _series_missing(f"only {len(uuids)} of {expected} GPUs have series", [f"found {uuid}" for uuid in uuids])
    present = {(item.uuid, item.kind) for item in series}
    seen = [
        f"{uuid}: no {kind} ({' or '.join(names)})"
        for uuid in uuids
        for kind, names in KINDS.items()
        if (uuid, kind) not in present
    ]
    if seen:
        fix = "add them to the exporter's counters (dcgmExporter.config); a vGPU reports no temperature or power"
        yield Finding("gpu-series-incomplete", "some of a GPU's series are missing", fix, seen, severity=WARNING)


def _duplicates(series: Sequence[Series]) -> Iterator[Finding]:
    sources: dict[str, set[str]] = {}
    for item in series:
        sources.setdefault(item.uuid, set()).add(item.source)
    seen = [f"{uuid}: {', and '.join(sorted(found))}" for uuid, found in sorted(sources.items()) if len(found) > 1]
    if seen:
        fix = "remove the other exporter (the role gpu_conflicts does), or the second job that scrapes this one"
        yield Finding(
            "gpu-series-duplicated", "a GPU has two sources, so sums count it twice", fix, seen, severity=WARNING
        )
