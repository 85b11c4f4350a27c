"""What the plan removes: only where the operator's will run, within the run's reach, and never what is kept."""

from types import SimpleNamespace

import pytest

from plugins.module_utils._cluster.resources import DAEMON_SETS
from plugins.module_utils._conflicts import in_cluster
from plugins.module_utils._conflicts.decide import Situation
from plugins.module_utils._conflicts.find import Workload
from plugins.module_utils._conflicts.owners import Owner
from plugins.module_utils._model.consent import Consent
from plugins.module_utils._model.exporter import Exporter
from plugins.module_utils._plan import conflicts
from tests.unit.builders import NFD, NFD_GPU, daemonset, machine, node, site

IMAGE, PLUGIN_IMAGE = "nvcr.io/nvidia/k8s/dcgm-exporter:4", "nvcr.io/nvidia/k8s-device-plugin:v0.17.0"
DEPLOY, TITLE, UNIT = "nvidia.com/gpu.deploy.", "DaemonSet default/metrics", "nvidia-dcgm-exporter.service"
SANDBOX = {"sandboxWorkloads": {"enabled": True}}
HOST_NETWORK = {"dcgmExporter": {"hostNetwork": True}}


class Api:
    """A cluster with these pods, and nothing else."""

    def __init__(self, pods):
        self.pods = pods

    def list(self, query):
        wanted = query.fields.partition("spec.nodeName=")[2]
        return [pod for pod in self.pods if query.resource.kind == "Pod" and wanted in ("", pod["spec"]["nodeName"])]


def workload(image=IMAGE, **spec):
    item = daemonset("metrics", image, "default", **spec)
    item["spec"]["selector"] = {"matchLabels": {"app": "metrics"}}
    item["spec"]["template"]["metadata"] = {"labels": {"app": "metrics"}}
    return item


def pod_of(item, on, ready=True, restarts=0, born="2999-01-01T00:00:00Z"):
    owners = [{"kind": "DaemonSet", "uid": "metrics"}]
    metadata = {"name": f"metrics-{on}", "namespace": "default", "uid": on, "creationTimestamp": born}
    status = {
        "conditions": [{"type": "Ready", "status": str(ready)}],
        "containerStatuses": [{"restartCount": restarts}],
    }
    spec = {**item["spec"]["template"]["spec"], "nodeName": on}
    return {"metadata": {**metadata, "ownerReferences": owners}, "spec": spec, "status": status}


def unit(name=UNIT, program="dcgm-exporter", **more):
    return Exporter(name, "unit", program, f"/etc/systemd/system/{name}", **more)


def plan(*hosts, outside=(), item=None, pods=None, on_hosts=None, values=None, keep=None, consent=None):
    """`hosts` are in the run, and `outside` are the other Nodes. By default, `item` has a Ready pod on each."""
    hosts = hosts or (machine(),)
    for host in hosts:
        host.facts.exporters = (on_hosts or {}).get(host.name, [])
    cluster = site(*(host.node for host in hosts), *outside, daemonsets=[item] if item else [])
    names = [host.name for host in hosts]
    facts = {host.name: host.facts for host in hosts}
    consent = Consent(by_node={**dict.fromkeys(names, False), **(consent or {})})
    situation = Situation(names, names, values or {}, "gpu-operator", [], consent, cluster.nodes, facts, keep or {})
    pods = [pod_of(item, name) for name in cluster.nodes if item] if pods is None else pods
    made = conflicts.plan(Api(pods), cluster, hosts, situation)
    removed = [*made.step["cluster"], *(name for work in made.step["hosts"].values() for name in work["names"])]
    said = [(finding.code, finding.severity) for finding in made.findings]
    return SimpleNamespace(removed=removed, said=said, findings=made.findings, step=made.step)


KEPT = ("exporter-kept", "warning")


@pytest.mark.parametrize(
    ("labels", "taints", "values", "replaced"),
    [
        ({}, [], {}, True),
        ({f"{DEPLOY}dcgm-exporter": "true", f"{DEPLOY}device-plugin": "false"}, [], {}, True),
        ({f"{DEPLOY}dcgm": "false", "nvidia.com/gpu.workload.config": "vm-vgpu"}, [], {}, True),
        ({}, [("nvidia.com/gpu", "present", "NoSchedule")], {}, True),
        ({}, [("team", "ml", "NoSchedule")], {"daemonsets": {"tolerations": [{"operator": "Exists"}]}}, True),
        ({f"{DEPLOY}dcgm-exporter": "false"}, [], {}, False),
        ({f"{DEPLOY}dcgm-exporter": "false"}, [], HOST_NETWORK, False),
        ({f"{DEPLOY}dcgm-exporter": "paused-for-mig-change"}, [], {}, False),
        ({f"{DEPLOY}operands": "false"}, [], {}, False),
        ({f"{DEPLOY}operator-validator": "false"}, [], {}, False),
        ({f"{DEPLOY}dcgm": "false"}, [], {"dcgm": {"enabled": True}}, False),
        ({"nvidia.com/gpu.workload.config": "vm-passthrough"}, [], SANDBOX, False),
        ({}, [], {"sandboxWorkloads": {"enabled": True, "defaultWorkload": "vm-vgpu"}}, False),
        ({}, [("team", "ml", "NoSchedule")], {}, False),
    ],
)
def test_nothing_goes_from_a_node_where_the_operators_will_not_run(labels, taints, values, replaced):
    usual = machine("gpu-1", labels={"nvidia.com/gpu.workload.config": "container"})
    hosts = usual, machine("gpu-2", labels=labels, taints=taints)
    on_hosts = {"gpu-1": [unit("one.service")], "gpu-2": [unit("two.service", holds_port=True)]}
    made = plan(*hosts, item=workload(tolerations=[{"operator": "Exists"}]), on_hosts=on_hosts, values=values)
    assert made.removed == ([TITLE, "one.service", "two.service"] if replaced else ["one.service"])
    assert made.said == ([] if replaced else [KEPT, KEPT])


def test_consent_does_not_strip_a_node_outside_the_run_that_the_operator_avoids():
    outside = [node("gpu-2", {**NFD_GPU, f"{DEPLOY}device-plugin": "false"})]
    made = plan(outside=outside, item=workload(PLUGIN_IMAGE), consent={"gpu-2": True})
    assert (made.removed, made.said) == ([], [KEPT])


@pytest.mark.parametrize(
    ("spec", "owner", "reason"),
    [
        ({"containers": [{"image": IMAGE, "resources": {"limits": {"nvidia.com/gpu": "1"}}}]}, None, "it holds a GPU"),
        ({"resourceClaims": [{"name": "gpu"}]}, None, "it holds a GPU"),
        ({}, {"kind": "Job", "name": "burn-in", "apiVersion": "batch/v1"}, "it is part of the Job burn-in"),
    ],
)
def test_someones_work_stays_even_if_it_runs_the_exporter(spec, owner, reason):
    pod = pod_of(workload(**spec), "gpu-1")
    pod["metadata"]["ownerReferences"] = [owner] if owner else []
    made = plan(pods=[pod])
    assert (made.removed, made.said, made.findings[0].evidence) == ([], [KEPT], [reason])


@pytest.mark.parametrize(("arguments", "codes"), [([], ["port-taken"]), (["-a", ":9401"], ["exporter-kept"])])
def test_a_kept_exporter_on_the_hosts_network_holds_its_default_port(arguments, codes):
    item = workload(hostNetwork=True, containers=[{"image": IMAGE, "args": arguments}])
    made = plan(item=item, values=HOST_NETWORK, keep={"gpu-1": ["metrics"]})
    assert [code for code, _ in made.said] == codes


@pytest.mark.parametrize(
    ("chart", "kind", "name", "goes"),
    [
        ("site-extras", "ConfigMap", "counters", True),
        ("dcgm-exporter", "ConfigMap", "dashboard", True),
        ("site-extras", "ConfigMap", "dashboard", False),
        ("site-extras", "Secret", "grafana-login", False),
        ("site-extras", "Service", "grafana", False),
    ],
)
def test_a_release_goes_only_if_all_of_it_serves_the_exporter(chart, kind, name, goes):
    item = {**workload(volumes=[{"configMap": {"name": "counters"}}]), "kind": "DaemonSet"}
    other = {"kind": kind, "metadata": {"name": name}, "spec": {"selector": {"app": name}}}
    held = {"chart": SimpleNamespace(metadata={"name": chart}), "objects": [item, other], "secret": {"metadata": {}}}
    release = SimpleNamespace(name="extras", namespace="default", **held)
    owner = Owner([Workload(DAEMON_SETS, item, nodes=frozenset(["gpu-1"]))], release)
    situation = Situation(["gpu-1"], ["gpu-1"], {}, "gpu-operator", [], Consent(), {"gpu-1": node()}, {}, {})
    findings = in_cluster.judge(Api([]), owner, situation)
    assert (findings and findings[0].evidence) == (None if goes else [f"{kind} default/{name}"])


def test_an_exporter_in_the_facts_of_version_0_1_is_still_judged():
    stored = {"name": UNIT, "kind": "unit", "program": "dcgm-exporter", "path": None, "holds_port": True, "others": []}
    assert plan(on_hosts={"gpu-1": [Exporter(**stored)]}).removed == [UNIT]


def affinity(**term):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


BEYOND, REMOVED, LEFT = ([], [("change-beyond-limit", "error")]), ([TITLE], []), ([], [KEPT])
DOWN, UNKNOWN = node("other", {"pool": "2"}, ready=False), node("other")
ONLY_OTHER = affinity(matchFields=[{"key": "metadata.name", "operator": "In", "values": ["other"]}])
LATER_POOLS = affinity(matchExpressions=[{"key": "pool", "operator": "Gt", "values": ["1"]}])
WAITS_FOR_NFD = {"nodeSelector": {"feature.node.kubernetes.io/pci-10de.present": "true"}}


@pytest.mark.parametrize(
    ("image", "spec", "other", "its_pod", "expected"),
    [
        (IMAGE, {"nodeSelector": {"pool": "2"}}, DOWN, {"ready": False}, LEFT),
        (IMAGE, {"nodeSelector": {"pool": "2"}}, DOWN, None, LEFT),
        (IMAGE, {"affinity": ONLY_OTHER}, UNKNOWN, None, LEFT),
        (IMAGE, {"affinity": LATER_POOLS}, DOWN, None, LEFT),
        (IMAGE, {"nodeSelector": {"pool": "scaled-to-zero"}}, DOWN, None, LEFT),
        (IMAGE, {}, DOWN, {"ready": False}, BEYOND),
        (PLUGIN_IMAGE, {}, DOWN, {"ready": False}, BEYOND),
        (IMAGE, {}, UNKNOWN, {"ready": False}, BEYOND),
        (IMAGE, {}, UNKNOWN, None, BEYOND),
        (IMAGE, {}, node("other", NFD_GPU), {"ready": False, "restarts": 9}, BEYOND),
        # CPU nodes, on which NVIDIA's manifests have pods too.
        (IMAGE, {}, node("other", NFD), {}, REMOVED),
        (IMAGE, {}, UNKNOWN, {"ready": False, "restarts": 9}, REMOVED),
        (IMAGE, {}, UNKNOWN, {"ready": False, "born": "2020-01-01T00:00:00Z"}, REMOVED),
        (PLUGIN_IMAGE, {}, UNKNOWN, {}, REMOVED),
        (IMAGE, {}, node("other", taints=[("control-plane", "", "NoSchedule")]), None, REMOVED),
        (PLUGIN_IMAGE, WAITS_FOR_NFD, UNKNOWN, None, REMOVED),
    ],
)
def test_reach_is_where_it_is_meant_to_run(image, spec, other, its_pod, expected):
    item = workload(image, **spec)
    made = plan(outside=[other], item=item, pods=[] if its_pod is None else [pod_of(item, "other", **its_pod)])
    assert (made.removed, made.said) == expected


def test_a_host_outside_the_limit_counts_whatever_its_pod_does_and_speaks_for_itself():
    item = workload()
    pods = [pod_of(item, "gpu-1", ready=False), pod_of(item, "other", ready=False, restarts=9)]
    for allows, expected in ((False, BEYOND), (True, REMOVED)):
        made = plan(outside=[UNKNOWN], item=item, pods=pods, consent={"other": allows})
        assert (made.removed, made.said) == expected


@pytest.mark.parametrize(
    "entry",
    [
        *("metrics", "default/metrics", "daemonset/metrics", "ds/metrics", "daemonset.apps/metrics", TITLE),
        *("DaemonSets/default/Metrics", "default/ds/metrics", " ds  metrics ", "pod/metrics-gpu-1"),
    ],
)
def test_a_workload_is_kept_by_any_name_that_people_write(entry):
    made = plan(machine("gpu-1"), machine("gpu-2"), item=workload(), keep={"gpu-2": [entry]})
    assert (made.removed, made.said) == LEFT


@pytest.mark.parametrize(
    "entry", [UNIT, "nvidia-dcgm-exporter", f"the unit {UNIT}", f"{UNIT} on gpu-2", f"/etc/systemd/system/{UNIT}"]
)
def test_a_hosts_entry_keeps_its_own_unit_only(entry):
    hosts = machine("gpu-1"), machine("gpu-2")
    made = plan(*hosts, on_hosts={"gpu-1": [unit()], "gpu-2": [unit()]}, keep={"gpu-2": [entry]})
    assert (list(made.step["hosts"]), made.said) == (["gpu-1"], [KEPT])


STOPS, SAYS = ("keep-unmatched", "error"), ("keep-unmatched", "warning")


@pytest.mark.parametrize(
    ("keep", "item", "expected"),
    [
        ({"gpu-1": ["dcgm"]}, workload(), [STOPS]),
        ({"gpu-1": ["deployment/metrics"]}, workload(), [STOPS]),
        ({"gpu-1": ["dcgm"]}, None, [SAYS]),
        # Under --limit, it may be on the host that was not looked at, unless it is all but the name of what would go.
        ({"gpu-1": [UNIT], "gpu-2": [UNIT]}, workload(), [SAYS]),
        ({"gpu-1": ["metrcs"], "gpu-2": ["metrcs"]}, workload(), [STOPS]),
        ({"gpu-1": ["monitoring/metrics"], "gpu-2": ["monitoring/metrics"]}, workload(), [STOPS]),
        ({"gpu-1": ["ds/dcgm"], "gpu-2": ["ds/dcgm"]}, workload(), [STOPS]),
        ({"gpu-2": [UNIT]}, workload(), []),
    ],
)
def test_an_entry_that_names_nothing(keep, item, expected):
    made = plan(item=item, keep=keep)
    assert made.said == expected
    assert expected != [STOPS] or made.findings[0].evidence == [f"would be removed: {TITLE}"]


def test_a_groups_entry_needs_to_match_on_one_host_only_and_a_hosts_slip_stops_only_that_host():
    hosts, on_hosts = (machine("gpu-1"), machine("gpu-2")), {"gpu-1": [unit()], "gpu-2": [unit("old.service")]}
    made = plan(*hosts, on_hosts=on_hosts, keep={"gpu-1": ["old"], "gpu-2": ["old"]})
    assert (made.removed, made.said) == ([UNIT], [KEPT])
    made = plan(*hosts, on_hosts=on_hosts, keep={"gpu-2": [UNIT]})
    assert (list(made.step["hosts"]), made.said, made.findings[0].node) == (["gpu-1"], [STOPS], "gpu-2")


def test_a_unit_and_its_container_stay_or_go_together():
    def removed(keep=(), **ties):
        container = Exporter("box", "container", "dcgm-exporter", started_by=[UNIT])
        return plan(on_hosts={"gpu-1": [unit(**ties), container]}, keep={"gpu-1": list(keep)}).removed

    assert removed() == [UNIT, "box"]
    assert removed(["box"]) == removed([UNIT]) == removed(others=["the unit agent.service"]) == []


@pytest.mark.parametrize(
    ("found", "values", "expected"),
    [
        ({"others": ["the unit agent.service"]}, {}, [KEPT]),
        ({"others": ["the unit agent.service"], "holds_port": True}, HOST_NETWORK, [("port-taken", "error"), KEPT]),
        ({"others": ["the command train"], "program": "device plugin"}, {}, [("exporter-not-alone", "error")]),
        (
            {"scrapers": ["10.0.0.9"], "holds_port": True},
            {"dcgmExporter": {"serviceMonitor": {"enabled": True}}},
            [KEPT],
        ),
        ({"scrapers": ["10.0.0.9"], "holds_port": True}, HOST_NETWORK, []),
    ],
)
def test_what_stays_stops_its_host_only_if_it_would_break_the_operators(found, values, expected):
    made = plan(on_hosts={"gpu-1": [unit(**found)]}, values=values)
    assert (made.removed, made.said) == ([] if expected else [UNIT], expected)


def test_an_exporter_stays_for_a_node_that_a_pod_on_the_port_has_failed():
    on_hosts = {"gpu-1": [Exporter("default/web", "pod", "program", holds_port=True)]}
    made = plan(item=workload(), on_hosts=on_hosts, values=HOST_NETWORK)
    assert (made.removed, made.said) == ([], [("port-taken", "error"), KEPT])
    on_hosts["gpu-1"][0].name = "default/metrics-gpu-1"
    assert plan(item=workload(), on_hosts=on_hosts, values=HOST_NETWORK).removed == [TITLE]


def test_each_removal_is_described_with_its_way_back():
    on_host, in_cluster = plan(item=workload(), on_hosts={"gpu-1": [unit()]}).step["changes"]
    assert (on_host["host"], on_host["undo"]) == ("gpu-1", f"systemctl enable --now {UNIT}")
    assert (in_cluster["host"], in_cluster["action"]) == (None, f"save, then delete {TITLE}")
    assert "gpu-1" in in_cluster["pods"]
    assert "gpuops-bringup-saved-metrics-" in in_cluster["undo"]
