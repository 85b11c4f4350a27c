"""Changes to a working cluster whose hosts own the driver and toolkit. Each test leaves it working."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.integration.support import BEHIND_PROXY, codes, policy, release_values, revisions, verify_pods
from tests.lab import cluster, images, outside
from tests.lab.ansible import command, module, play, playbook
from tests.lab.kube import ADMIN_TOKEN
from tests.lab.node import Node
from tests.lab.paths import API, CA, INVENTORY, PROJECT, helm_folder
from tests.lab.processes import run, until

PASSED = {"gpu-1": "passed", "gpu-2": "passed"}


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(*(Node(name, driver=True, toolkit=True) for name in PASSED))
    done = site(
        env={"PATH": f"{helm_folder(3)}:{os.environ['PATH']}"}
    )  # Later runs then use Helm 4 on Helm 3's release.
    assert done.verdicts == PASSED, done


def site(*flags, **variables):
    return playbook("site.yml", *flags, **{**BEHIND_PROXY, **variables})


def test_settings_come_and_go_and_what_others_set_stays(kube):
    theirs = {"name": "THEIRS", "value": "1"}
    chart = outside.WEB / f"nvidia/gpu-operator-{outside.VERSION}.tgz"
    run(
        "helm",
        "upgrade",
        "gpu-operator",
        chart,
        "-n",
        "gpu-operator",
        "--reuse-values",
        f"--set-json=gfd.env=[{json.dumps(theirs)}]",
    )
    kube.patch("/apis/nvidia.com/v1/clusterpolicies/cluster-policy", {"spec": {"mig": {"strategy": "none"}}})
    before = release_values()

    ours = {"name": "OURS", "value": "2"}
    done = site(gpu_operator_values={"gfd": {"env": [ours]}})
    assert done.verdicts == PASSED, done
    pods = kube.items("/api/v1/pods?labelSelector=app%3Dgpu-feature-discovery")
    assert [pod["spec"]["containers"][0]["env"][-2:] for pod in pods] == [[theirs, ours]] * 2

    assert site().verdicts == PASSED
    assert release_values() == before
    assert policy()["mig"]["strategy"] == "none"

    done = site(gpu_operator_values={"mig": {"strategy": "mixed"}})
    assert set(done.verdicts.values()) == {"policy-edited"}, done
    assert 'mig.strategy is "none" in the ClusterPolicy, and "mixed" by the values' in done.stdout


def test_an_image_that_cannot_be_pulled_is_named():
    done = site(gpu_operator_values={"gfd": {"version": "missing"}})
    assert done.verdicts == dict.fromkeys(PASSED, "image-pull-failed"), done  # One pod blocks the rollout for both.
    assert site().verdicts == PASSED


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"image": "registry.example.com/vectoradd:missing"}, "image-pull-failed"),
        ({"namespace": "nowhere"}, "pod-refused"),
        ({"image": images.SILENT}, "vectoradd-not-confirmed"),  # From here on, the Node remembers the failure.
        ({"image": images.PAUSE, "timeout": 3}, "wait-timed-out"),
        ({"nodes": ["gpu-9"]}, "node-not-found"),
    ],
)
def test_verification_that_proves_nothing_fails_and_cleans_up(arguments, code):
    result = module("gpu_verify_pod", **{"nodes": ["gpu-1"], **arguments})
    assert (result["failed"], result["nodes"][0]["status"], set(codes(result))) == (True, "failed", {code})
    assert not verify_pods()


def test_its_pods_pass_restricted_pod_security_on_a_cordoned_node():
    run("kubectl", "create", "namespace", "strict")
    run("kubectl", "label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
    run("kubectl", "cordon", "gpu-2")
    try:
        result = module("gpu_verify_pod", namespace="strict")
    finally:
        run("kubectl", "uncordon", "gpu-2")
    assert [(row["status"], row["proved"]) for row in result["nodes"]] == [("passed", 2)] * 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_verification_leaves_no_pod_for_long(number):
    words = command("gpuops.bringup.verify", gpu_verify_image=images.PAUSE)
    process = subprocess.Popen(
        words, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
    )
    until("the pods", lambda: len(verify_pods()) == 2)
    workers = run("cat", f"/proc/{process.pid}/task/{process.pid}/children").split() if number == signal.SIGKILL else []
    for pid in (process.pid, *map(int, workers)):
        os.kill(pid, number)
    process.wait()
    if number == signal.SIGKILL:
        assert playbook("gpuops.bringup.verify").verdicts == PASSED
    until("the pods to go", lambda: not verify_pods(), seconds=10)


def test_each_role_works_alone():
    for role in ("gpu_preflight", "gpu_runtime", "gpu_conflicts", "gpu_operator", "gpu_verify", "gpu_report"):
        done = play({"become": True, "roles": [f"gpuops.bringup.{role}"]}, "--diff", **BEHIND_PROXY)
        assert (done.code, done.changed) == (0, 0), done


def test_an_unreachable_host_does_not_stop_the_others(tmp_path):
    (tmp_path / "lost.yml").write_text("all: {hosts: {gpu-1: {ansible_port: 23}}}")
    done = site("-i", tmp_path / "lost.yml")
    assert (done.code, done.verdicts) == (2, {"gpu-1": "host-unreachable", "gpu-2": "passed"}), done
    assert "Connection refused" in done.stdout


def test_hosts_find_their_nodes_by_address_and_short_name(tmp_path):
    inventory = json.loads(INVENTORY.read_text())["all"]["children"]["gpu_nodes"]
    inventory["hosts"] = dict(zip(("first", "gpu-2.example.com"), inventory["hosts"].values(), strict=True))
    (tmp_path / "other.yml").write_text(json.dumps({"renamed": inventory}))
    done = site("-i", tmp_path / "other.yml", gpu_hosts="renamed")
    assert done.result("gpu_plan_info")["hosts"] == {"first": "gpu-1", "gpu-2.example.com": "gpu-2"}, done
    assert done.code == 0


def test_as_ordinary_modules_with_credentials_from_the_environment(tmp_path):
    """With another interpreter, Ansible ships and runs the modules, as it does on a delegated host."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    environment = {"KUBECONFIG": "", "K8S_AUTH_HOST": API, "K8S_AUTH_API_KEY": ADMIN_TOKEN, "K8S_AUTH_SSL_CA_CERT": CA}
    keywords = {"environment": environment, "vars": {"ansible_python_interpreter": python}}
    proxy = {"http": outside.PROXY_WITH_PASSWORD}
    before = revisions()
    result = module(
        "gpu_operator_release",
        "-vvv",
        keywords=keywords,
        proxy=proxy,
        release_values={"gfd": {"env": [{"name": "A", "value": "b"}]}},
    )
    assert (result["action"], revisions()) == ("upgrade", min(before + 1, 10)), result
    assert "invocation" in result
    assert outside.PASSWORD not in json.dumps(result)
    assert not module("gpu_verify_pod", keywords=keywords)["failed"]
    assert not module("gpu_conflicts", keywords=keywords)["changed"]
    assert module("gpu_plan_info", keywords=keywords, hosts=[{"name": "gpu-1"}])["hosts"] == {"gpu-1": "gpu-1"}


def test_a_chart_upgrade_keeps_the_driver_version_and_then_stays():
    driver = policy()["driver"]["version"]
    done = site(gpu_operator_version=outside.NEXT_VERSION)
    assert done.verdicts == PASSED, done
    assert f"-chart: {outside.VERSION}\n    +chart: {outside.NEXT_VERSION}" in done.stdout
    assert policy()["driver"]["version"] == driver != outside.NEXT_DRIVER
    done = site()
    assert (done.changed, done.result("gpu_operator_release")["version"]) == (0, outside.NEXT_VERSION)
    assert outside.NEXT_FIELD in run("kubectl", "get", "crd", "clusterpolicies.nvidia.com", "--output=json")
