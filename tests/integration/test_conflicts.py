"""Competitors in the cluster: what goes, what stays, and that what went can be brought back."""

import contextlib
import http.server
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.support import apply, cluster_state, codes, define, restore_command, workload
from tests.lab import cluster
from tests.lab.ansible import module
from tests.lab.images import MANUAL_EXPORTER, MANUAL_PLUGIN, PAUSE
from tests.lab.node import Node
from tests.lab.paths import SOURCE
from tests.lab.processes import run, until

HOST_NETWORK = {"dcgmExporter": {"hostNetwork": True}}
ON_THE_PORT = {"container": {"ports": [{"containerPort": 9400}]}, "pod": {"hostNetwork": True}}


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(Node("gpu-1"), Node("gpu-2"))
    run("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=privileged")
    define("helm.cattle.io/v1", "HelmChart")
    define("argoproj.io/v1alpha1", "Application")


@pytest.fixture(autouse=True)
def _tidy():
    yield
    run("kubectl", "delete", "daemonsets,deployments,statefulsets,secrets,helmcharts,applications", "--all")
    run("kubectl", "delete", "pods", "--all", "--force")
    run("kubectl", "delete", "services", "--selector", "exporter")


def install(*flags, chart=SOURCE / "exporter-chart"):
    run("helm", "install", "dcgm", chart, *flags)


def names(kinds="daemonsets"):
    return run("kubectl", "get", kinds, "-o", "jsonpath={.items[*].metadata.name}").split()


def running(count):
    until("the pods", lambda: run("kubectl", "get", "pods").count(" 1/1 ") == count)


def restore(result):
    for finding in result["findings"]:
        subprocess.run(restore_command(finding), shell=True, check=True)


def test_a_release_and_bare_workloads_are_saved_removed_and_restorable():
    install()
    settings = {"env": [{"name": "DCGM_EXPORTER_LISTEN", "value": ":9400"}]}
    apply(
        workload("metrics", "mirror.example.com:5000/gpu/dcgm-exporter@sha256:" + "0" * 64),
        workload("renamed", PAUSE, "Deployment", settings),
        workload("stateful", MANUAL_EXPORTER, "StatefulSet"),
        workload("single", MANUAL_EXPORTER, "Pod"),
        workload("dcgm-exporter-dashboard", PAUSE),
        workload("dcgm-exporter", PAUSE, "Pod"),
        workload("nvidia-dcgm-exporter", MANUAL_EXPORTER, labels={"app.kubernetes.io/managed-by": "gpu-operator"}),
    )
    running(10)
    before, everything = cluster_state(), names("daemonsets,deployments,statefulsets")
    assert sorted(module("gpu_conflicts", "--check")["removed"]) == [
        "DaemonSet default/metrics",
        "Deployment default/renamed",
        "Helm release default/dcgm",
        "Pod default/single",
        "StatefulSet default/stateful",
    ]
    assert cluster_state() == before

    result = module("gpu_conflicts")
    assert names("daemonsets,deployments,statefulsets") == ["dcgm-exporter-dashboard", "nvidia-dcgm-exporter"]
    assert (len(names("pods")), run("helm", "list", "--short")) == (5, "")
    assert not module("gpu_conflicts")["changed"]
    assert codes(module("gpu_conflicts", expect_gone=result["removed"])) == []

    restore(result)
    assert names("daemonsets,deployments,statefulsets") == everything
    running(10)
    run("helm", "upgrade", "dcgm", SOURCE / "exporter-chart")
    assert codes(module("gpu_conflicts", expect_gone=result["removed"])) == ["exporter-came-back"] * 5


def annotated(**notes):
    return [f"--set-json=annotations={json.dumps(notes)}"]


FLUX = {"helm.toolkit.fluxcd.io/name": "dcgm", "helm.toolkit.fluxcd.io/namespace": "flux-system"}


@pytest.mark.parametrize(
    ("flags", "code", "text"),
    [
        (["--set=dashboard=true"], "exporter-not-alone", "Deployment default/dcgm-dashboard"),
        (
            annotated(**{"argocd.argoproj.io/tracking-id": "gpu:apps/DaemonSet:default/dcgm-dcgm-exporter"}),
            "exporter-managed",
            "Argo CD's Application gpu",
        ),
        (annotated(**FLUX), "exporter-managed", "Flux's HelmRelease flux-system/dcgm"),
        (annotated(**{"objectset.rio.cattle.io/id": "default-gpu"}), "exporter-managed", "Fleet's bundle default-gpu"),
    ],
)
def test_what_is_not_ours_to_remove_stops_everything(flags, code, text):
    install(*flags)
    apply(workload("metrics", MANUAL_EXPORTER))
    result = module("gpu_conflicts")
    assert (result["failed"], codes(result)) == (True, [code])
    assert text in result["msg"]
    assert names() == ["dcgm-dcgm-exporter", "metrics"]
    assert module("gpu_conflicts", keep=["default/dcgm"])["removed"] == ["DaemonSet default/metrics"]


def test_argo_cds_older_label_counts_with_an_application_and_a_copied_tracking_id_does_not():
    copied = {"argocd.argoproj.io/tracking-id": "gpu:apps/DaemonSet:other/other"}
    apply(workload("metrics", MANUAL_EXPORTER, labels={"app.kubernetes.io/instance": "gpu"}, annotations=copied))
    assert module("gpu_conflicts", "--check")["changed"]
    apply({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "gpu"}})
    assert codes(module("gpu_conflicts")) == ["exporter-managed"]


def test_a_helm_chart_of_rke2_is_removed_through_its_object():
    """The test does what helm-controller would."""
    install()
    apply(
        {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "dcgm"}, "spec": {"chart": "x"}}
    )
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(module, "gpu_conflicts")
        until("the HelmChart to go", lambda: not names("helmcharts"))
        assert (names(), removal.done()) == (["dcgm-dcgm-exporter"], False)
        run("helm", "uninstall", "dcgm")
    assert removal.result()["removed"] == ["HelmChart default/dcgm"]
    restore(removal.result())
    assert names("helmcharts") == ["dcgm"]

    install()
    assert "is still there" in module("gpu_conflicts", timeout=1)["msg"]


@contextlib.contextmanager
def rancher(requests):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            allowed = self.headers["Authorization"] == "Bearer s3cret"
            self.send_response(201 if allowed else 401)
            self.end_headers()
            if allowed:
                run("helm", "uninstall", "dcgm")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_a_rancher_app_goes_through_rancher_if_that_is_given(tmp_path):
    chart = shutil.copytree(SOURCE / "exporter-chart", tmp_path / "chart")
    with (chart / "Chart.yaml").open("a") as file:
        file.write("annotations: {catalog.cattle.io/ui-source-repo: nvidia}\n")
    install(chart=chart)
    requests = []
    with rancher(requests) as url:
        assert "ID in Rancher is not known" in module("gpu_conflicts", rancher={"url": url, "token": "s3cret"})["msg"]
        run("kubectl", "annotate", "namespace", "kube-system", "field.cattle.io/projectId=c-m-1:p-2")
        assert "401" in module("gpu_conflicts", rancher={"url": url, "token": "wrong"})["msg"]
        result = module("gpu_conflicts", rancher={"url": url, "token": "s3cret"})
    assert (result["removed"], names()) == (["Rancher App default/dcgm"], [])
    assert requests == [("/k8s/clusters/c-m-1/v1/catalog.cattle.io.apps/default/dcgm?action=uninstall", b"{}")] * 2
    restore(result)
    assert module("gpu_conflicts")["removed"] == ["Rancher App default/dcgm"]
    assert names() == []


def test_it_goes_only_where_the_operators_will_run():
    apply(workload("metrics", MANUAL_EXPORTER))
    running(2)
    assert not module("gpu_conflicts", operator_values={"dcgmExporter": {"enabled": False}})["changed"]
    assert codes(module("gpu_conflicts", nodes=["gpu-1"])) == ["change-beyond-limit"]
    assert codes(module("gpu_conflicts", nodes=["gpu-1"], scope=["gpu-1", "gpu-2"])) == ["exporter-kept"]
    assert names() == ["metrics"]
    assert module("gpu_conflicts", nodes=["gpu-1"], allow_disruption=True)["changed"]


def test_another_exporter_goes_only_for_the_port_and_a_stranger_on_it_stops_its_node():
    apply(workload("smi", "example.com/nvidia_gpu_exporter:1", **ON_THE_PORT))
    assert codes(module("gpu_conflicts")) == ["exporter-kept"]
    assert module("gpu_conflicts", operator_values=HOST_NETWORK)["removed"] == ["DaemonSet default/smi"]
    until("the port to be free", lambda: not names("pods"))  # The kubelet would refuse the next pod for good.
    apply(workload("web", PAUSE, "Pod", ON_THE_PORT["container"], {"hostNetwork": True, "nodeName": "gpu-2"}))
    running(1)
    assert codes(module("gpu_conflicts")) == []
    [finding] = module("gpu_conflicts", operator_values=HOST_NETWORK)["findings"]
    assert (finding["code"], finding["node"], names("pods")) == ("port-taken", "gpu-2", ["web"])


def test_a_device_plugin_stays_while_it_serves_pods(kube):
    apply(workload("plugin", MANUAL_PLUGIN))
    kube.patch("/api/v1/nodes/gpu-1/status", {"status": {"capacity": {"nvidia.com/gpu": "1"}}})
    until("the GPU", lambda: kube.get("/api/v1/nodes/gpu-1")["status"]["allocatable"].get("nvidia.com/gpu"))
    apply(workload("training", PAUSE, "Pod", {"resources": {"limits": {"nvidia.com/gpu": 1}}}))
    running(3)
    replaced = {"operator_values": {"devicePlugin": {"enabled": True}}}
    assert not module("gpu_conflicts")["changed"]
    assert "pod default/training" in module("gpu_conflicts", **replaced)["msg"]
    assert codes(module("gpu_conflicts", allow_disruption=True, **replaced)) == ["conflict-removed"]
    assert names("pods") == ["training"]


def test_it_stays_if_prometheus_would_lose_its_metrics():
    api, labels = "monitoring.coreos.com/v1", {"release": "monitoring"}
    define(api, "Prometheus", "ServiceMonitor")
    selectors = {"serviceMonitorSelector": {"matchLabels": labels}, "serviceMonitorNamespaceSelector": {}}
    monitor = {
        "metadata": {"name": "old", "labels": labels},
        "spec": {"selector": {"matchLabels": {"exporter": "dcgm"}}},
    }
    apply(
        {"apiVersion": api, "kind": "Prometheus", "metadata": {"name": "main"}, "spec": selectors},
        {"apiVersion": api, "kind": "ServiceMonitor", **monitor},
    )
    install()

    result = module("gpu_conflicts", operator_values={"dcgmExporter": {"serviceMonitor": {"enabled": True}}})
    assert codes(result) == ["servicemonitor-not-selected"]
    assert '"additionalLabels": {"release": "monitoring"}' in result["msg"]
    selected = {"dcgmExporter": {"serviceMonitor": {"enabled": True, "additionalLabels": labels}}}
    assert module("gpu_conflicts", operator_values=selected)["changed"]
