"""Faults put into a cluster for real, and what `diagnose` makes of each. Each test leaves the cluster well."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.support import (
    BEHIND_PROXY,
    apply,
    await_diagnosis,
    cluster_state,
    codes,
    diagnose,
    end_gpu_job,
    start_gpu_job,
    workload,
)
from tests.lab import cluster, images, outside
from tests.lab.ansible import module, playbook
from tests.lab.kube import NOBODY_TOKEN, Kube, kubeconfig
from tests.lab.node import Node
from tests.lab.paths import CHART
from tests.lab.processes import run, until

NODE = Node("gpu-1")
POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
RUNTIME = "/usr/local/nvidia/toolkit/nvidia-container-runtime"


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(NODE)


def restart(*apps):
    run("kubectl", "delete", "pods", "-n", "gpu-operator", "--now", "-l", f"app in ({','.join(apps)})")


def set_in_policy(**spec):
    Kube().patch(POLICY, {"spec": spec})


def test_a_node_with_no_plugin_and_then_with_no_proxy():
    await_diagnosis([("gpu-1", "plugin-missing")])
    assert playbook(gpu_operator_chart=CHART).verdicts == {"gpu-1": "driver-no-package-access"}
    assert "also explains: " in await_diagnosis([("gpu-1", "driver-no-package-access")]).stdout


def test_a_driver_that_takes_two_minutes_raises_no_alarm(kube):
    slow = {"driver": {"env": [{"name": "COMPILE_SECONDS", "value": "120"}]}}
    logs = ("kubectl", "logs", "-n", "gpu-operator", "-l", "app=nvidia-driver-daemonset")
    with ThreadPoolExecutor() as pool:
        site = pool.submit(playbook, gpu_operator_values=slow, gpu_proxy={"http": outside.PROXY_WITH_PASSWORD})
        until("the driver to compile", lambda: "Compiling" in run(*logs))
        assert any('no runtime for "nvidia"' in event["message"] for event in kube.items("/api/v1/events"))
        done = await_diagnosis([])
    assert "waiting for the driver (nvidia-driver-ctr is running)" in done.stdout
    assert site.result().verdicts == {"gpu-1": "passed"}, site.result()
    assert "warning: " not in site.result().stdout


def test_a_wrong_socket():
    set_in_policy(toolkit={"env": [{"name": "CONTAINERD_SOCKET", "value": "/run/k3s/containerd/containerd.sock"}]})
    await_diagnosis([("gpu-1", "runtime-wrong-socket")])
    set_in_policy(toolkit={"env": []})
    logs = ("kubectl", "logs", "-n", "gpu-operator", "-l", "app=nvidia-container-toolkit-daemonset")
    until("the toolkit to install the runtime again", lambda: "Waiting for signal" in run(*logs))
    await_diagnosis([])


def test_a_runtime_that_does_not_inject():
    before = NODE.path(RUNTIME).read_text()
    NODE.write(RUNTIME, '#!/bin/sh\nexec /usr/sbin/runc "$@"\n')
    restart("nvidia-operator-validator")
    assert "executable file not found" in await_diagnosis([("gpu-1", "runtime-not-injecting")]).stdout
    NODE.write(RUNTIME, before)
    restart("nvidia-operator-validator")


def test_one_replica_set_behind_our_back_and_the_bundle_of_it(tmp_path):
    config = "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 1}]}}"
    run("kubectl", "create", "configmap", "sharing", "-n", "gpu-operator", f"--from-literal=any={config}")
    set_in_policy(devicePlugin={"config": {"name": "sharing", "default": "any"}})
    expected = [("gpu-1", "plugin-config-invalid")]
    await_diagnosis(expected)
    assert playbook("gpuops.bringup.verify").verdicts == {"gpu-1": "plugin-config-invalid"}
    before = cluster_state()
    live = await_diagnosis(expected, gpu_diagnose_save=tmp_path / "bundle")
    assert cluster_state() == before
    (tmp_path / "get.yaml").write_text(run("kubectl", "get", "nodes,clusterpolicies,ds,pods,events", "-A", "-o=yaml"))
    set_in_policy(devicePlugin={"config": None})

    saved, _ = diagnose(gpu_diagnose_bundle=tmp_path / "bundle", env={"KUBECONFIG": "/nowhere"})
    assert saved.result("gpu_diagnosis_info")["findings"] == live.result("gpu_diagnosis_info")["findings"]
    files = [file for file in (tmp_path / "bundle").rglob("*") if file.is_file()]
    assert sorted(file.name for file in files) == ["gpu-1.json", "nvidia-device-plugin.log", "objects.json"]
    assert not any(outside.PASSWORD in file.read_text() for file in files)
    done, causes = diagnose(gpu_diagnose_bundle=tmp_path / "get.yaml")  # With no logs, it can only point.
    assert (causes, "the container nvidia-device-plugin ended" in done.stdout) == (
        [("gpu-1", "unexplained-failure")],
        True,
    )


def test_a_taint():
    run("kubectl", "taint", "node", "gpu-1", "team=ml:NoSchedule")
    restart("nvidia-device-plugin-daemonset", "nvidia-operator-validator")
    assert "{key: team, operator: Exists" in await_diagnosis([("gpu-1", "node-taint-not-tolerated")]).stdout
    run("kubectl", "taint", "node", "gpu-1", "team-")


def test_an_image_that_is_not_there(kube):
    version = kube.get(POLICY)["spec"]["gfd"]["version"]
    set_in_policy(gfd={"version": "missing"})
    await_diagnosis([("gpu-1", "image-pull-failed")])
    set_in_policy(gfd={"version": version})


def test_a_port_that_is_taken():
    NODE.sh("systemd-run --unit=squatter -p DefaultDependencies=no busybox httpd -f -p 9400")
    set_in_policy(dcgmExporter={"hostNetwork": True})
    await_diagnosis([("gpu-1", "port-taken")])
    set_in_policy(dcgmExporter={"hostNetwork": False})
    NODE.sh("systemctl stop squatter")


def test_libraries_that_do_not_match_the_module():
    smi = "/run/nvidia/driver/usr/bin/nvidia-smi"
    NODE.sh(f"cp {smi} /root/smi; sed -i 's/!= [0-9.]*/!= 1.2.3/' {smi}")
    assert "version mismatch" in await_diagnosis([("gpu-1", "driver-broken")]).stdout
    NODE.sh(f"cat /root/smi >{smi}")


def test_an_operator_that_was_scaled_down():
    run("kubectl", "scale", "deployment", "gpu-operator", "-n", "gpu-operator", "--replicas=0")
    fix = await_diagnosis([(None, "operator-stopped")]).result("gpu_diagnosis_info")["findings"][0]["fix"]
    run(*fix.split())
    assert "No fault is seen on gpu-1" in await_diagnosis([]).stdout


def test_a_pod_that_waits_for_gpus_that_others_hold(kube):
    until("the GPUs", lambda: kube.get("/api/v1/nodes/gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "2")
    start_gpu_job(NODE, gpus=2)
    apply(workload("next", images.VECTORADD, "Pod", {"resources": {"limits": {"nvidia.com/gpu": 1}}}))
    done = await_diagnosis([(None, "gpus-all-taken")], gpu_diagnose_pod="default/next")
    assert "pod default/training holds 2 on gpu-1" in done.stdout
    end_gpu_job("next")
    end_gpu_job()
    assert codes(module("gpu_diagnosis_info", pod="default/next")) == ["pod-not-found"]


def test_what_may_not_be_read_is_said(tmp_path):
    run("kubectl", "create", "clusterrole", "few", "--verb=list", "--resource=nodes")
    run("kubectl", "create", "clusterrolebinding", "few", "--clusterrole=few", "--user=nobody")
    (tmp_path / "config").write_text(kubeconfig(NOBODY_TOKEN))
    done = await_diagnosis([], gpu_kubeconfig=tmp_path / "config")
    assert codes(done.result("gpu_diagnosis_info")) == ["diagnosis-partial"]
    assert "seen: clusterpolicies" in done.stdout
    assert "No fault is seen" in done.stdout


def test_the_report_is_written_when_no_host_can_be_reached(tmp_path):
    done = playbook(ansible_port=23, gpu_report_dir=tmp_path / "out", **BEHIND_PROXY)
    report = json.loads((tmp_path / "out/gpu-report.json").read_text())
    assert (done.code, [cause["code"] for cause in report["causes"]]) == (2, ["host-unreachable"]), done
    assert sorted(file.suffix for file in (tmp_path / "out").iterdir()) == [".html", ".json", ".xml"]
