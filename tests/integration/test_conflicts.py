"""Hand-installed exporters: what goes, what stays, and that what went can be brought back."""

import json
import subprocess

import pytest

from tests.integration.support import cluster_state, codes
from tests.lab import cluster
from tests.lab.ansible import module
from tests.lab.images import MANUAL_EXPORTER, PAUSE
from tests.lab.node import EXPORTER_UNIT, Node
from tests.lab.paths import SOURCE
from tests.lab.processes import run

NODE = Node("gpu-1", exporter=True)


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(NODE, Node("gpu-2"))


@pytest.fixture(autouse=True)
def _tidy():
    yield
    run("kubectl", "delete", "daemonsets,deployments,secrets", "--all")
    run("kubectl", "delete", "services", "--selector", "exporter")


def install(*flags):
    run("helm", "install", "dcgm", SOURCE / "exporter-chart", *flags)


def daemonset(name, image, **metadata):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": image}]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name, **metadata}, "spec": spec})


def apply(item):
    run("kubectl", "apply", "-f", "-", input=json.dumps(item))


def daemonsets():
    return run("kubectl", "get", "daemonsets", "-o", "jsonpath={.items[*].metadata.name}").split()


def restore_command(finding):
    return finding["fix"].partition(": ")[2]


def test_a_release_and_a_bare_daemonset_are_saved_removed_and_restorable():
    install()
    daemonset("metrics", "mirror.example.com:5000/gpu/dcgm-exporter@sha256:" + "0" * 64)
    daemonset("dcgm-exporter-dashboard", PAUSE)
    before = cluster_state()
    assert module("gpu_conflicts", "--check")["removed"] == ["Helm release default/dcgm", "DaemonSet default/metrics"]
    assert cluster_state() == before

    result = module("gpu_conflicts")
    assert result["changed"]
    assert daemonsets() == ["dcgm-exporter-dashboard"]
    assert run("helm", "list", "--short") == ""
    assert not module("gpu_conflicts")["changed"]

    for finding in result["findings"]:
        subprocess.run(restore_command(finding), shell=True, check=True)
    assert daemonsets() == ["dcgm-dcgm-exporter", "dcgm-exporter-dashboard", "metrics"]
    run("helm", "upgrade", "dcgm", SOURCE / "exporter-chart")


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--set=dashboard=true"], "exporter-not-alone"),
        (['--set-json=annotations={"argocd.argoproj.io/tracking-id": "x"}'], "exporter-managed"),
    ],
)
def test_what_is_not_ours_to_remove_stops_everything(flags, code):
    install(*flags)
    daemonset("metrics", MANUAL_EXPORTER)
    result = module("gpu_conflicts")
    assert (result["failed"], codes(result)) == (True, [code])
    assert daemonsets() == ["dcgm-dcgm-exporter", "metrics"]


def test_it_goes_only_where_the_operators_will_run():
    daemonset("metrics", MANUAL_EXPORTER)
    run("kubectl", "rollout", "status", "daemonset/metrics")
    assert not module("gpu_conflicts", operator_exporter={"enabled": False})["changed"]
    assert codes(module("gpu_conflicts", nodes=["gpu-1"])) == ["change-beyond-limit"]
    assert codes(module("gpu_conflicts", nodes=["gpu-1"], scope=["gpu-1", "gpu-2"])) == ["exporter-kept"]
    assert daemonsets() == ["metrics"]
    assert module("gpu_conflicts", nodes=["gpu-1"], allow_disruption=True)["changed"]


def test_it_stays_if_prometheus_would_lose_its_metrics():
    group = "monitoring.coreos.com"
    for kind, plural in (("Prometheus", "prometheuses"), ("ServiceMonitor", "servicemonitors")):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
        apply(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": spec,
            }
        )
    run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    labels = {"release": "monitoring"}
    selectors = {"serviceMonitorSelector": {"matchLabels": labels}, "serviceMonitorNamespaceSelector": {}}
    apply({"apiVersion": f"{group}/v1", "kind": "Prometheus", "metadata": {"name": "main"}, "spec": selectors})
    spec = {"selector": {"matchLabels": {"exporter": "dcgm"}}}
    apply(
        {
            "apiVersion": f"{group}/v1",
            "kind": "ServiceMonitor",
            "metadata": {"name": "old", "labels": labels},
            "spec": spec,
        }
    )
    install()

    result = module("gpu_conflicts", operator_exporter={"serviceMonitor": {"enabled": True}})
    assert codes(result) == ["servicemonitor-not-selected"]
    assert '"additionalLabels": {"release": "monitoring"}' in result["msg"]
    assert module("gpu_conflicts", operator_exporter={"serviceMonitor": {"enabled": True, "additionalLabels": labels}})[
        "changed"
    ]
    run("kubectl", "delete", "crd", "--all")


def test_a_systemd_unit_is_saved_stopped_and_restorable():
    def state():
        return NODE.sh(
            f"systemctl is-active {EXPORTER_UNIT}; ls /etc/systemd/system/multi-user.target.wants; true"
        ).split()

    assert module("gpu_host_conflicts", "--check", on="gpu-1")["removed"] == [EXPORTER_UNIT]
    assert state() == ["active", EXPORTER_UNIT]
    result = module("gpu_host_conflicts", on="gpu-1")
    assert state() == ["inactive"]
    assert "dcgm-exporter" in NODE.path(f"/var/lib/gpuops-bringup/saved/{EXPORTER_UNIT}").read_text()
    assert not module("gpu_host_conflicts", on="gpu-1")["changed"]
    NODE.sh(restore_command(result["findings"][0]))
    assert state() == ["active", EXPORTER_UNIT]
