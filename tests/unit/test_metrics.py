"""The chain to Prometheus, from tables. tests/integration/test_metrics.py has the real one's answers."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from plugins.module_utils._cluster.proof import Proof
from plugins.module_utils._diagnosis.snapshot import Snapshot
from plugins.module_utils._findings import Finding, result
from plugins.module_utils._metrics import settings
from plugins.module_utils._metrics.decide import Chain
from plugins.module_utils._metrics.model import KINDS, Answers, Series, Target
from plugins.module_utils._metrics.monitor import Monitors, values_for
from plugins.module_utils._plan.derive import derive
from plugins.plugin_utils._verdict import with_metrics
from tests.unit.builders import machine, node, site

NOW, ADDRESS = 1_800_000_000, "10.244.1.7"
STACK = {"release": "stack"}
UP = Target(f"http://{ADDRESS}:9400/metrics", "up", "", "2")
TIMED_OUT = replace(UP, health="down", error="context deadline exceeded")
REFUSED = replace(UP, health="down", error="connect: connection refused")


def prometheus(name="main", selector=None, everywhere=True):
    spec = {"serviceMonitorSelector": {"matchLabels": STACK} if selector is None else selector}
    spec |= {"serviceMonitorNamespaceSelector": {}} if everywhere else {}
    return {"metadata": {"name": name, "namespace": "monitoring"}, "spec": spec}


def monitor(labels, name="nvidia-dcgm-exporter", interval="15s"):
    metadata = {"name": name, "namespace": "gpu-operator", "labels": labels}
    return {"metadata": metadata, "spec": {"endpoints": [{"interval": interval}]}}


def series(uuids="ab", kinds=KINDS, place="gpu-1", source="job dcgm", age=5):
    return [Series(kind, uuid, source, [place], NOW - age) for uuid in uuids for kind in kinds]


def judge(found=(), target=None, *, twice=False, age=900, stuck=None, monitors=None, spec=None, **more):
    started = datetime.fromtimestamp(NOW - age, UTC).isoformat()
    state = {"waiting": {"reason": stuck}} if stuck else {"running": {"startedAt": started}}
    pod = {
        "metadata": {"name": "exporter-x", "namespace": "gpu-operator"},
        "spec": {"nodeName": "gpu-1", "hostNetwork": more.get("host_network")},
        "status": {
            "podIP": ADDRESS,
            "conditions": [{"type": "Ready", "status": str(not stuck)}],
            "containerStatuses": [{"state": state}],
        },
    }
    spec = {"dcgmExporter": {"serviceMonitor": {"enabled": True}}, **(spec or {})}
    objects = {
        "ClusterPolicy": [{"metadata": {"name": "cluster-policy"}, "spec": spec}],
        "Prometheus": [prometheus()],
        "ServiceMonitor": [monitor(STACK)] if monitors is None else monitors,
        "Pod": [pod],
    }
    labels = {"nvidia.com/gpu.deploy.dcgm-exporter": "true", **more.get("labels", {})}
    fleet = {"gpu-1": node(labels=labels, gpus=more.get("gpus", 2))}
    fleet["gpu-1"]["metadata"].update(more["record"].as_patch()["metadata"] if "record" in more else {})
    answers = Answers(more.get("now", NOW), list(found), more.get("allocatable", {}), [target] if target else [])
    earlier = [replace(target, scraped="1")] if twice else []
    verdict = Chain(Snapshot(objects, None), fleet, answers, earlier=earlier).verdict("gpu-1", more.get("facts"))
    said = [f"{finding.severity} {finding.code}" for finding in verdict.findings]
    return " | ".join([verdict.status, *said, *["waits"] * bool(verdict.waiting)])


SHARED = {"devicePlugin": {"config": {"name": "sharing"}}}
NO_MONITOR = {"monitors": [], "spec": {"dcgmExporter": {"serviceMonitor": {"enabled": False}}}}
CASES = {
    "all there": ({"found": series()}, "proved"),
    "known by the pod's address": ({"found": series(place=ADDRESS)}, "proved"),
    "known by the pod's name": ({"found": series(place="exporter-x")}, "proved"),
    "scraped in another way": ({"found": series(), **NO_MONITOR}, "proved"),
    "another node's series": ({"found": series(place="gpu-9")}, "unknown | warning scrape-target-missing"),
    "stale": ({"found": series(age=200)}, "unknown | warning scrape-target-missing"),
    "a slow interval": ({"found": series(age=200), "monitors": [monitor(STACK, interval="2m30s")]}, "proved"),
    "from the exporter before": (
        {"found": series(age=20), "age": 10},
        "unknown | warning scrape-target-missing | waits",
    ),
    "exporter off": ({"spec": {"dcgmExporter": {"enabled": False}}}, "unknown | info metrics-not-checked"),
    "exporter off here": (
        {"labels": {"nvidia.com/gpu.deploy.dcgm-exporter": "false"}},
        "unknown | info metrics-not-checked",
    ),
    "exporter starting": ({"stuck": "PodInitializing"}, "failed | error exporter-not-ready | waits"),
    "exporter crashing": ({"stuck": "CrashLoopBackOff"}, "failed | error exporter-not-ready"),
    "crashing, and never scraped": (
        {"stuck": "CrashLoopBackOff", **NO_MONITOR},
        "unknown | warning exporter-not-ready",
    ),
    "no monitor": (NO_MONITOR, "unknown | warning servicemonitor-absent"),
    "monitor not made yet": ({"monitors": [], "age": 5}, "unknown | warning servicemonitor-absent | waits"),
    "not selected": ({"monitors": [monitor({})], "age": 5}, "unknown | warning servicemonitor-not-selected"),
    "Prometheus silent": ({"now": 0}, "unknown"),
    "another port on that address": (
        {"target": replace(TIMED_OUT, url=f"http://{ADDRESS}:9100/metrics")},
        "unknown | warning scrape-target-missing",
    ),
    "not scraped yet": ({"target": replace(UP, health="unknown")}, "unknown | warning metrics-late | waits"),
    "scraped just after the query": ({"target": UP}, "unknown | warning metrics-late | waits"),
    "up and empty": ({"target": UP, "twice": True}, "failed | error gpu-series-missing"),
    "one lost scrape": ({"target": TIMED_OUT}, "failed | error scrape-dropped | waits"),
    "two lost scrapes": ({"target": TIMED_OUT, "twice": True, "age": 30}, "failed | error scrape-dropped"),
    "lost on the host's network": (
        {"target": TIMED_OUT, "twice": True, "host_network": True},
        "failed | error scrape-failed",
    ),
    "refused at the start": ({"target": REFUSED, "twice": True, "age": 30}, "failed | error scrape-failed | waits"),
    "refused for good": ({"target": REFUSED, "twice": True}, "failed | error scrape-failed"),
    "one GPU of two": ({"found": series("a")}, "failed | error gpu-series-missing"),
    "one of two, at the start": ({"found": series("a"), "age": 30}, "failed | error gpu-series-missing | waits"),
    "one of two, scraped otherwise": ({"found": series("a"), **NO_MONITOR}, "partial | warning gpu-series-missing"),
    "the host showed more": (
        {"found": series(), "facts": replace(machine().facts, gpus=machine().facts.gpus * 3)},
        "failed | error gpu-series-missing",
    ),
    "slices are not GPUs": ({"found": series(), "gpus": 8, "spec": SHARED}, "proved"),
    "slices of three GPUs": (
        {"found": series(), "gpus": 12, "spec": SHARED, "labels": {"nvidia.com/gpu.count": "3"}},
        "failed | error gpu-series-missing",
    ),
    "MIG, single": (
        {
            "found": series(),
            "gpus": 14,
            "labels": {"nvidia.com/gpu.count": "14", "nvidia.com/gpu.product": "A100-MIG-1g.5gb"},
        },
        "proved",
    ),
    "MIG, mixed": ({"found": series(), "gpus": {"nvidia.com/mig-1g.5gb": "14"}}, "proved"),
    "MIG, and a GPU that passed has no series": (
        {"found": series(), "gpus": {"nvidia.com/mig-1g.5gb": "21"}, "record": Proof("passed", gpus=3)},
        "failed | error gpu-series-missing",
    ),
    "a vGPU": ({"found": series(kinds=["utilisation"])}, "partial | warning gpu-series-incomplete"),
    "two sources": (
        {"found": series() + series("a", place="old-pod", source="job old")},
        "proved | warning gpu-series-duplicated",
    ),
    "state metrics agree": ({"found": series(), "allocatable": {"gpu-1": {"cpu": 8, "nvidia_com_gpu": 2}}}, "proved"),
    "state metrics lack the GPUs": (
        {"found": series(), "allocatable": {"gpu-1": {"cpu": 8}}},
        "proved | warning allocatable-series-differs",
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_the_first_broken_link(given, expected):
    assert judge(**given) == expected


def rule(operator, *values):
    return {"matchExpressions": [{"key": "team", "operator": operator, "values": list(values)}]}


TEAM = prometheus("team", {"matchLabels": {"team": "ml"}})


@pytest.mark.parametrize(
    ("prometheuses", "others", "labels"),
    [
        ([], [], None),
        ([prometheus(selector={})], [], None),
        ([prometheus()], [], STACK),
        ([prometheus(selector=rule("In", "ml", "web"))], [], {"team": "ml"}),
        ([prometheus(selector=rule("Exists"))], [], {"team": "true"}),
        ([prometheus(selector=rule("NotIn", "web"))], [], None),
        ([prometheus(everywhere=False), TEAM], [], {"team": "ml"}),
        ([TEAM, prometheus()], [monitor(STACK, "kubelet")], STACK),
        (
            [prometheus(), TEAM],
            [monitor(STACK, "a"), monitor(STACK, "b"), monitor({"team": "ml"}, "old-dcgm")],
            {"team": "ml"},
        ),
    ],
)
def test_the_labels_are_those_of_the_prometheus_that_fits_best(prometheuses, others, labels):
    assert values_for(Monitors(prometheuses, others, []), "gpu-operator").get("additionalLabels") == labels


@pytest.mark.parametrize(
    ("monitors", "user", "derived"),
    [
        (Monitors([], [], []), {}, True),
        (None, {}, False),
        (Monitors([], [], []), {"enabled": False}, False),
        (Monitors([], [], []), {"serviceMonitor": {"enabled": False}}, False),
    ],
)
def test_a_monitor_is_derived_where_its_kind_exists_and_it_is_wanted(monitors, user, derived):
    host = machine()
    assert ("dcgmExporter" in derive([host], site(host.node), {}, {"dcgmExporter": user}, monitors)) == derived


@pytest.mark.parametrize(
    ("given", "valid"),
    [
        ({}, True),
        ({"url": "https://example.com/prometheus", "token": "abc\n"}, True),
        ({"service": "monitoring/https:server:web/prefix"}, True),
        ({"url": "example.com"}, False),
        ({"url": "https://ada:secret@example.com"}, False),
        ({"url": "https://example.com", "token": "a\nsecret"}, False),
        ({"service": "server"}, False),
        ({"service": "monitoring/server:80", "token": "secret"}, False),
        ({"service": "monitoring/server:80", "url": "https://example.com"}, False),
    ],
)
def test_settings(given, valid):
    found = settings.problems(given)
    assert bool(found) != valid
    assert "secret" not in str(found)


@pytest.mark.parametrize(
    ("outcome", "status", "said"),
    [
        (result([Finding("scrape-dropped", "", "", node="gpu-1")]), "failed", ["error"]),
        (result([Finding("scrape-dropped", "", "", node="gpu-2")]), "passed", []),
        (result([Finding("api-unreachable", "", "")]), "passed", ["warning"]),
        ({"msg": "the task broke down"}, "passed", ["warning"]),
        ({"skipped": True}, "passed", []),
    ],
)
def test_only_an_error_on_its_own_node_fails_a_host(outcome, status, said):
    after = with_metrics({"node": "gpu-1", "status": "passed", "findings": []}, outcome)
    assert (after["status"], [finding["severity"] for finding in after["findings"]]) == (status, said)
