"""The chain from exporter to a real Prometheus. The tests share one cluster, and each mends what it breaks."""

import json
import re
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.integration.support import apply, codes, release_values, workload
from tests.lab import cluster, images, monitoring
from tests.lab.ansible import module, playbook
from tests.lab.kube import NOBODY_TOKEN, Kube, kubeconfig
from tests.lab.node import Node
from tests.lab.paths import CHART
from tests.lab.processes import run, until

NODES = [Node("gpu-1", driver=True, toolkit=True), Node("gpu-2", driver=True, toolkit=True, model="GB10")]
PASSED = {"gpu-1": "passed", "gpu-2": "passed"}
PROVED = {"gpu-1": "proved", "gpu-2": "proved"}
POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
BY_URL = {"url": monitoring.GATE, "token": monitoring.TOKEN, "ca_file": monitoring.GATE_CA}


@pytest.fixture(scope="module", autouse=True)
def first():
    """What the module said with no Prometheus and with no operator, and then the first run."""
    cluster.up(*NODES)
    bare = look()
    monitoring.launch()
    no_operator = look(nodes=["gpu-1"])
    return bare, no_operator, playbook(gpu_operator_chart=CHART, gpu_verify_metrics_timeout=60)


def look(**options):
    return module("gpu_metrics_info", **options)


def statuses(result):
    return {row["name"]: row["status"] for row in result["nodes"]}


def causes(result):
    return [(item["node"], item["code"], item["severity"]) for item in result["findings"]]


def wait_for(query, count):
    url = f"{monitoring.URL}/api/v1/query?{urlencode({'query': query})}"
    until(f"{count} of {query}", lambda: len(json.load(urlopen(url))["data"]["result"]) == count)


def requests():
    """As Prometheus itself counts them."""
    text = urlopen(f"{monitoring.URL}/metrics").read().decode()
    return sum(map(int, re.findall(r'prometheus_http_requests_total\{.*handler="/api/v1/.*\} (\d+)', text)))


def in_exporter(node, script):
    pods = Kube().items(
        f"/api/v1/pods?labelSelector=app%3Dnvidia-dcgm-exporter&fieldSelector=spec.nodeName%3D{node.name}"
    )
    run("kubectl", "exec", "-n", "gpu-operator", pods[0]["metadata"]["name"], "--", "sh", "-c", script)


def test_with_no_prometheus_or_no_operator_nothing_is_checked(first):
    bare, no_operator, _ = first
    assert causes(bare) == [(None, "metrics-not-checked", "info")]
    assert causes(no_operator) == [("gpu-1", "metrics-not-checked", "info")]


def test_the_first_install_gets_itself_scraped_and_waits_for_it(first):
    done = first[-1]
    assert done.verdicts == PASSED, done
    assert statuses(done.result("gpu_metrics_info")) == PROVED
    assert done.result("gpu_metrics_info")["findings"] == []
    assert done.result("gpu_verdict", "gpu-2")["metrics"] == "proved"
    assert release_values()["dcgmExporter"]["serviceMonitor"]["additionalLabels"] == monitoring.RELEASE
    wait_for('DCGM_FI_DEV_GPU_UTIL{node="gpu-2"}', 2)
    wait_for("DCGM_FI_DEV_FB_FREE", 2)  # The GB10s have none.


@pytest.mark.parametrize(
    "options",
    [{}, {"nodes": ["gpu-1"]}, {"prometheus": BY_URL}, {"prometheus": {"service": "monitoring/prometheus:metrics"}}],
)
def test_each_way_to_it_takes_one_query_for_any_number_of_nodes(options):
    before = requests()
    result = look(**options)
    assert result["nodes"] == [{"name": name, "status": "proved", "gpus": 2} for name in options.get("nodes", PROVED)]
    assert (result["findings"], requests() - before) == ([], 1)


@pytest.mark.parametrize(
    ("change", "said"), [({"token": "wr0ng-word"}, "401"), ({"ca_file": None}, "CERTIFICATE_VERIFY_FAILED")]
)
def test_a_url_that_refuses_us_is_a_warning_without_the_token(change, said):
    settings = {**BY_URL, **change}
    as_module = {"vars": {"ansible_python_interpreter": "python"}}
    result = module("gpu_metrics_info", "-vvv", keywords=as_module, prometheus=settings)
    assert causes(result) == [(None, "prometheus-unreachable", "warning")]
    assert said in result["findings"][0]["evidence"][0]
    assert settings["token"] not in json.dumps(result)


def test_an_account_that_may_not_reach_prometheus_fails_no_node(tmp_path):
    file = tmp_path / "kubeconfig"
    file.write_text(kubeconfig(NOBODY_TOKEN))
    assert causes(look(kubeconfig=file)) == [(None, "metrics-not-checked", "info")]

    kinds = "nodes,namespaces,pods,clusterpolicies,prometheuses,servicemonitors"
    run("kubectl", "create", "clusterrole", "reader", "--verb=get,list", f"--resource={kinds}")
    run("kubectl", "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=nobody")
    result = look(kubeconfig=file)
    assert causes(result) == [(None, "prometheus-unreachable", "warning")]
    assert "pods/proxy" in result["findings"][0]["evidence"][0]
    assert set(statuses(result).values()) == {"unknown"}


def test_a_dropped_scrape_fails_that_host_only_unless_the_step_is_off():
    monitoring.drop_scrapes(NODES[0])
    wait_for("DCGM_FI_DEV_GPU_UTIL", 2)
    done = playbook("gpuops.bringup.verify")
    assert done.verdicts == {"gpu-1": "scrape-dropped", "gpu-2": "passed"}, done
    assert "dcgmExporter.hostNetwork: true" in done.stdout

    before = requests()
    done = playbook("gpuops.bringup.verify", gpu_verify_metrics=False)
    assert (done.verdicts, requests()) == (PASSED, before), done
    monitoring.drop_scrapes(NODES[0], "delete")
    wait_for("DCGM_FI_DEV_GPU_UTIL", 4)


def test_an_exporter_that_answers_with_an_error_and_one_that_lacks_a_gpu_and_a_series():
    in_exporter(NODES[0], "mv /served/metrics /served/all")
    in_exporter(NODES[1], "cp /served/metrics /served/all; sed -i '/nvidia1/d; /POWER/d' /served/metrics")
    wait_for("DCGM_FI_DEV_GPU_UTIL", 1)
    result = look(timeout=1)
    for node in NODES:
        in_exporter(node, "mv /served/all /served/metrics")
    wait_for("DCGM_FI_DEV_GPU_UTIL", 4)
    assert causes(result) == [
        ("gpu-1", "scrape-failed", "error"),
        ("gpu-2", "gpu-series-missing", "error"),
        ("gpu-2", "gpu-series-incomplete", "warning"),
    ]
    assert "404" in result["findings"][0]["evidence"][0]
    assert "no power" in result["findings"][2]["evidence"][0]
    assert not result["failed"]


def test_two_sources_and_what_kube_state_metrics_lacks():
    main = {"command": ["sh", "-c", "serve-metrics && exec idle"]}
    main["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    pod = {"nodeName": "gpu-1", "runtimeClassName": "nvidia"}
    spec = {"selector": {"app": "old"}, "ports": [{"name": "metrics", "port": 9400}]}
    apply(
        workload("old", images.MANUAL_EXPORTER, "Pod", main, pod, labels={"app": "old"}),
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "old", "labels": {"app": "old"}}, "spec": spec},
    )
    monitoring.monitor("old", "default")
    drop = {"action": "drop", "sourceLabels": ["node", "resource"], "regex": "gpu-2;nvidia.*"}
    monitoring.monitor("kube-state-metrics", metricRelabelings=[drop])
    wait_for("DCGM_FI_DEV_GPU_UTIL", 6)
    wait_for('kube_node_status_allocatable{resource="nvidia_com_gpu"}', 1)

    result = look(timeout=1)
    assert causes(result) == [
        ("gpu-1", "gpu-series-duplicated", "warning"),
        ("gpu-2", "allocatable-series-differs", "warning"),
    ]
    assert "job old at" in result["findings"][0]["evidence"][0]
    assert statuses(result) == PROVED
    run("kubectl", "delete", "pod", "old")
    monitoring.monitor("kube-state-metrics")
    wait_for("DCGM_FI_DEV_GPU_UTIL", 4)


def test_the_links_before_the_target(kube):
    """The last test: it leaves the exporter off."""

    def change(**exporter):
        kube.patch(POLICY, {"spec": {"dcgmExporter": exporter}})

    def monitors():
        return kube.items(f"/apis/{monitoring.GROUP}/namespaces/gpu-operator/servicemonitors")

    def exporters(*words):
        return run("kubectl", *words, "--namespace=gpu-operator", "--selector=app=nvidia-dcgm-exporter")

    change(serviceMonitor={"additionalLabels": {"release": "other"}})
    until("the job to go", lambda: b"gpu-operator/" not in urlopen(f"{monitoring.URL}/api/v1/status/config").read())
    exporters("delete", "pods")  # Prometheus still shows their series, which prove nothing about new ones.
    until("new exporters", lambda: exporters("get", "pods").count("1/1") == 2)
    assert causes(look(nodes=["gpu-2"])) == [("gpu-2", "servicemonitor-not-selected", "warning")]

    change(serviceMonitor={"enabled": False}, version="Not A Tag")
    until("the monitor to go", lambda: not monitors())
    pattern = r"InvalidImageName.* (gpu-\d) "
    [stuck] = until("an exporter to be stuck", lambda: re.findall(pattern, exporters("get", "pods", "-o", "wide")))
    [sound] = set(PASSED) - {stuck}
    assert causes(look(nodes=[sound, stuck])) == [
        (sound, "servicemonitor-absent", "warning"),
        (stuck, "exporter-not-ready", "warning"),
    ]

    change(serviceMonitor={"enabled": True, "additionalLabels": monitoring.RELEASE})
    until("the monitor", monitors)
    result = look()
    assert causes(result)[0] == (stuck, "exporter-not-ready", "error")
    assert statuses(result) == {stuck: "failed", sound: "proved"}

    change(enabled=False)
    # The series of the job that was removed above would count as fresh for two minutes.
    urlopen(f"{monitoring.URL}/api/v1/admin/tsdb/delete_series", urlencode({"match[]": '{UUID!=""}'}).encode())
    assert codes(look(nodes=[stuck])) == ["metrics-not-checked"]
