"""A release that someone installed by hand is adopted and exported. A fresh cluster then gets it, the hard way."""

import json
import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.integration.support import (
    BEHIND_PROXY,
    cluster_state,
    codes,
    containers,
    host_state,
    policy,
    release_values,
    revisions,
)
from tests.lab import cluster, outside
from tests.lab.ansible import command, module, playbook
from tests.lab.node import Node
from tests.lab.paths import PROJECT, PROXY, RUN
from tests.lab.processes import run, until

NODES = [Node(name, driver=True, toolkit=True) for name in ("gpu-1", "gpu-2")]
PASSED = {"gpu-1": "passed", "gpu-2": "passed"}
ARCHIVE = outside.WEB / f"nvidia/gpu-operator-{outside.VERSION}.tgz"
POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
EXPORTED, SAVED = RUN / "exported.yml", RUN / "policy.json"
HAND = {"name": "BY_HAND", "value": "1"}
THEIRS = {
    **{key: {"enabled": False} for key in ("driver", "toolkit", "cdi")},
    "validator": {"enabled": True},
    "dcgmExporter": {"serviceMonitor": {"relabelings": [{"sourceLabels": ["a"], "targetLabel": "b"}]}},
}


def site(*flags, **variables):
    return playbook("site.yml", *flags, **{**BEHIND_PROXY, "gpu_runtime_set_proxy": False, **variables})


def history():
    return [
        item["status"]
        for item in json.loads(run("helm", "history", "gpu-operator", "-n", "gpu-operator", "-o", "json"))
    ]


def test_adoption_changes_nothing(kube):
    cluster.up(*NODES)
    assert site("--tags", "gpu_runtime").code == 0
    run("kubectl", "create", "namespace", "nvidia")
    run("kubectl", "label", "namespace", "nvidia", "pod-security.kubernetes.io/enforce=privileged")
    run("helm", "install", "theirs", ARCHIVE, "-n", "nvidia", "--values=-", input=json.dumps(THEIRS))
    kube.patch(POLICY, {"spec": {"mig": {"strategy": "none"}, "gfd": {"env": [HAND]}}})
    assert not module("gpu_operator_release")["changed"]

    before = cluster_state(), policy(), containers(*NODES), [host_state(node) for node in NODES]
    done = site(gpu_proxy={})
    assert (done.verdicts, done.changed) == (PASSED, 1), done
    assert done.result("gpu_verify_pod")["changed"]  # Only our note on each Node, that it has passed.
    assert "warning: validator.enabled is not a key that the chart reads" in done.stdout
    assert (cluster_state(), policy(), containers(*NODES), [host_state(node) for node in NODES]) == before


def test_an_edit_of_the_policy_stops_a_setting_that_contradicts_it_and_outlasts_any_other():
    done = site(gpu_operator_values={"mig": {"strategy": "single"}})
    assert set(done.verdicts.values()) == {"policy-edited"}, done
    assert revisions("nvidia") == 1

    ours = {"name": "OURS", "value": "2"}
    assert site(gpu_operator_values={"gfd": {"env": [ours]}}).verdicts == PASSED
    assert (policy()["gfd"]["env"], policy()["mig"]["strategy"]) == ([ours, HAND], "none")
    assert site().verdicts == PASSED
    assert release_values("theirs", "nvidia") == {**THEIRS, "gfd": {"env": [HAND]}}


def test_an_adopted_release_is_not_ours_to_uninstall():
    assert set(playbook("gpuops.bringup.uninstall").verdicts.values()) == {"release-not-ours"}


def test_export_from_the_release_a_live_policy_and_a_saved_one(tmp_path):
    def export(*flags, **variables):
        done = playbook("gpuops.bringup.export_values", *flags, cwd=tmp_path, **variables)
        assert done.code == 0, done
        return done.changed, yaml.safe_load((tmp_path / "gpu-operator-values.yml").read_text())

    expected = {**THEIRS, "mig": {"strategy": "none"}, "gfd": {"env": [HAND]}}
    del expected["validator"]
    assert export() == (1, expected)
    assert export() == (0, expected)
    shutil.copy(tmp_path / "gpu-operator-values.yml", EXPORTED)
    SAVED.write_text(run("kubectl", "get", "clusterpolicies", "--output=json"))

    run("kubectl", "delete", "secrets", "--namespace=nvidia", "--selector=owner=helm")
    expected["dcgmExporter"] = {
        "serviceMonitor": {"relabelings": policy()["dcgmExporter"]["serviceMonitor"]["relabelings"]}
    }
    assert export(**BEHIND_PROXY)[1] == expected
    offline = {"gpu_hosts": "none", "gpu_kubeconfig": "/nowhere", "gpu_operator_chart": ARCHIVE}
    assert export(gpu_operator_export_policy_file=SAVED, **offline)[1] == expected


def kill_during_helm(kube, **variables):
    """The API server is made to hold Helm's write of the ClusterPolicy, so the kill always comes at that point."""
    rule = {
        "apiGroups": ["nvidia.com"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["clusterpolicies"],
    }
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hook = {
            "name": "hold.example.com",
            "rules": [rule],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 30,
        }
        hook["clientConfig"] = {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"}
        hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        kube.call("POST", hooks, {"metadata": {"name": "hold"}, "webhooks": [hook]})
        words = command("site.yml", **BEHIND_PROXY, **variables)
        process = subprocess.Popen(words, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        silent.settimeout(60)
        with silent.accept()[0]:
            [worker] = children(process.pid)
            [helm] = children(worker)
            for pid in (process.pid, worker):
                os.kill(pid, signal.SIGKILL)
            process.wait()
            until("Helm to end with its parent", lambda: not Path(f"/proc/{helm}").exists(), seconds=5)
        kube.call("DELETE", f"{hooks}/hold")


def children(pid):
    return [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]


@pytest.fixture(scope="module")
def fresh():
    cluster.up(*NODES)
    return [node.sh("containerd config dump") for node in NODES], cluster_state()


def test_a_killed_install_converges_on_the_exported_policy(kube, fresh):
    kill_during_helm(kube, gpu_operator_values_files=[EXPORTED])
    assert history() == ["pending-install"]
    done = playbook(gpu_operator_values_files=[EXPORTED], **BEHIND_PROXY)
    assert done.verdicts == PASSED, done
    assert history()[-1] == "deployed"
    assert policy() == json.loads(SAVED.read_text())["items"][0]["spec"]


def test_a_killed_upgrade_is_taken_over_but_someone_elses_is_not(kube):
    kill_during_helm(kube, gpu_operator_values={"dcgmExporter": {"hostNetwork": True}})
    assert history()[-1] == "pending-upgrade"
    secret = f"/api/v1/namespaces/gpu-operator/secrets/sh.helm.release.v1.gpu-operator.v{len(history())}"
    mark = kube.get(secret)["metadata"]["labels"]["gpuops.bringup/revision"]

    kube.patch(secret, {"metadata": {"labels": {"gpuops.bringup/revision": str(int(mark) - 1)}}})  # As Helm copies it.
    done = site()
    assert set(done.verdicts.values()) == {"release-pending"}, done
    assert f"helm rollback gpu-operator {int(mark) - 1} --namespace gpu-operator" in done.stdout

    kube.patch(secret, {"metadata": {"labels": {"gpuops.bringup/revision": mark}}})
    kube.patch(POLICY, {"spec": {"dcgmExporter": {"hostNetwork": True}}})  # As if the kill had come a moment later.
    assert site(gpu_operator_values_files=[EXPORTED]).verdicts == PASSED
    assert history()[-2:] == ["failed", "deployed"]
    assert policy() == json.loads(SAVED.read_text())["items"][0]["spec"]


def test_of_two_runs_at_once_one_waits(kube):
    leases = "/apis/coordination.k8s.io/v1/namespaces/gpu-operator/leases"
    kube.call(
        "POST",
        leases,
        {"metadata": {"name": "gpuops-bringup"}, "spec": {"holderIdentity": "a third", "leaseDurationSeconds": 4}},
    )
    before = revisions()
    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(
                lambda _: module(
                    "gpu_operator_release", proxy={"http": PROXY}, release_values={"mig": {"strategy": "single"}}
                ),
                range(2),
            )
        )
    assert sorted((result["failed"], result["action"]) for result in results) == [(False, "none"), (False, "upgrade")]
    assert (revisions(), kube.items(leases)) == (before + 1, [])


def test_uninstall_removes_what_we_added_and_install_then_passes(kube, fresh):
    before = cluster_state()
    assert set(playbook("gpuops.bringup.uninstall", "--limit", "gpu-1").verdicts.values()) == {"change-beyond-limit"}
    assert playbook("gpuops.bringup.uninstall", "--check").changed == 5
    assert cluster_state() == before

    done = playbook("gpuops.bringup.uninstall")
    assert (done.code, done.changed) == (0, 5), done
    assert [node.sh("containerd config dump") for node in NODES] == fresh[0]
    assert not any(node.path("etc/gpuops-bringup").exists() for node in NODES)
    assert cluster_state()[:2] == fresh[1][:2]
    assert not [
        key for node in kube.items("/api/v1/nodes") for key in node["metadata"]["labels"] if "gpu.deploy" in key
    ]
    assert playbook("gpuops.bringup.uninstall").changed == 0

    assert site().verdicts == PASSED
    run("kubectl", "create", "configmap", "notes", "--namespace=gpu-operator")
    assert codes(module("gpu_operator_release", state="absent")) == ["uninstall-kept"]
    assert kube.get("/api/v1/namespaces/gpu-operator/configmaps/notes")
    assert not kube.items("/api/v1/namespaces/gpu-operator/secrets")
