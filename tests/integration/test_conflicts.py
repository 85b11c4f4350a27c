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
from tests.lab.ansible import module, playbook
from tests.lab.images import MANUAL_EXPORTER, MANUAL_PLUGIN, PAUSE
from tests.lab.node import EXPORTER_UNIT, Node
from tests.lab.paths import CHART, SOURCE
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
    apply(
        workload("metrics", "mirror.example.com:5000/gpu/dcgm-exporter@sha256:" + "0" * 64),
        workload("renamed", MANUAL_EXPORTER, "Deployment"),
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


def test_what_only_looks_like_an_exporter_stays_and_is_reported():
    def script(text):
        return {"command": ["sh", "-c", text]}

    install()
    copied = {"meta.helm.sh/release-name": "dcgm", "meta.helm.sh/release-namespace": "default"}
    apply(
        workload("wrapper", PAUSE, "Pod", script("dcgm-exporter -f x & exec sleep 3600")),
        workload("diag", MANUAL_EXPORTER, "Pod", script("dcgmi diag -r 3; exec sleep 3600")),
        workload("app", PAUSE, "Deployment", {"env": [{"name": "DCGM_EXPORTER_INTERVAL", "value": "1"}]}),
        workload("copy", MANUAL_EXPORTER, annotations=copied),
    )
    running(7)
    slip = module("gpu_conflicts", keep=["dcgm", "ds/kopy"])
    assert "would be removed: DaemonSet default/copy" in slip.get("msg", ""), slip["removed"]
    result = module("gpu_conflicts", keep=["daemonset.apps/dcgm-dcgm-exporter"])
    assert (result["removed"], codes(result).count("exporter-kept")) == (["DaemonSet default/copy"], 4)
    running(5)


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
    assert module("gpu_conflicts", keep=["Helm release default/dcgm"])["removed"] == ["DaemonSet default/metrics"]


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


def test_it_stays_for_a_node_whose_kubelet_is_down_or_that_the_operator_is_kept_off():
    label = "nvidia.com/gpu.deploy.dcgm-exporter"
    Node("gpu-2").sh("systemctl stop kubelet")
    try:
        apply(workload("metrics", MANUAL_EXPORTER, pod={"nodeSelector": {"kubernetes.io/hostname": "gpu-2"}}))
        assert module("gpu_conflicts", nodes=["gpu-1"])["removed"] == []
    finally:
        Node("gpu-2").sh("systemctl start kubelet")
    running(1)
    run("kubectl", "label", "node", "gpu-2", f"{label}=false")
    result = module("gpu_conflicts")
    run("kubectl", "label", "node", "gpu-2", f"{label}-")
    assert (result["removed"], result["findings"][0]["evidence"]) == ([], [f"node gpu-2: the label {label}=false"])


def test_a_unit_stays_if_others_would_stop_with_it_and_a_pod_is_seen_on_a_port_that_it_does_not_declare():
    node = Node("gpu-1")
    node.sh(f"ln -s /opt/standins/dcgm-exporter /usr/bin/; systemctl enable --now /opt/standins/{EXPORTER_UNIT}")
    ties = {"Requires": EXPORTER_UNIT, "PartOf": EXPORTER_UNIT, "BindsTo": "requires.service", "Wants": EXPORTER_UNIT}
    for tie, unit in ties.items():
        node.sh(f"systemd-run -u {tie.lower()} -pDefaultDependencies=no -p{tie}={unit} sleep 3600")
    units = " ".join([EXPORTER_UNIT, *map(str.lower, ties)])
    probe = {"tcpSocket": {"port": 9400}, "periodSeconds": 1}
    serve = {"command": ["sh", "-c", "exec httpd -f -p 9400"], "readinessProbe": probe}
    apply(workload("web", PAUSE, "Pod", serve, {"hostNetwork": True, "nodeName": "gpu-2"}))
    running(1)
    try:
        done = playbook("gpuops.bringup.preflight", gpu_operator_chart=CHART, gpu_operator_values=HOST_NETWORK)
        assert done.verdicts == {"gpu-1": "port-taken", "gpu-2": "port-taken"}, done
        assert "the pod default/web holds port 9400" in done.stdout
        assert done.result("gpu_plan_info")["conflicts"]["changes"] == []
        [refusal] = module("gpu_host_conflicts", on="gpu-1", names=[EXPORTER_UNIT])["findings"]
        assert [line.split()[2] for line in refusal["evidence"]] == [
            f"{name}.service," for name in ("bindsto", "partof", "requires")
        ]
        assert node.sh(f"systemctl is-active {units}").split() == ["active"] * 5
    finally:
        node.sh(f"systemctl stop {units}; systemctl disable {EXPORTER_UNIT}")
        run("kubectl", "delete", "pod", "web")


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


def test_the_operators_plugin_is_restarted_by_the_run_after_one_that_broke_off():
    label, replaced = "nvidia.com/gpu.deploy.device-plugin", {"operator_values": {"devicePlugin": {"enabled": True}}}
    run("kubectl", "label", "node", "gpu-1", f"{label}=true")
    place = {"nodeSelector": {label: "true"}}
    slow = {"lifecycle": {"preStop": {"exec": {"command": ["sleep", "60"]}}}}
    apply(
        workload("old", MANUAL_PLUGIN, container=slow, pod={**place, "terminationGracePeriodSeconds": 60}),
        workload("operators", MANUAL_PLUGIN, pod=place, labels={"app.kubernetes.io/managed-by": "gpu-operator"}),
    )
    running(2)
    old, operators = names("pods")
    for _ in range(2):
        assert "is still there" in module("gpu_conflicts", timeout=1, **replaced).get("msg", "")
    assert operators in names("pods")
    run("kubectl", "delete", "pod", old, "--force")
    assert codes(module("gpu_conflicts", **replaced)) == ["plugin-restarted"]
    until("its plugin to be a new pod", lambda: operators not in names("pods"))
    assert "plugin-restart" not in run("kubectl", "get", "nodes", "-o", "json")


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
