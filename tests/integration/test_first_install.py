"""One cluster's life, in order: a dry run, a first install, a second run, and growth."""

import json

import pytest

from tests.integration.support import (
    BEHIND_PROXY,
    cluster_state,
    codes,
    containers,
    end_gpu_job,
    host_state,
    policy,
    release_values,
    revisions,
    start_gpu_job,
    verify_pods,
)
from tests.lab import cluster, images, outside
from tests.lab.ansible import module, playbook
from tests.lab.node import Node
from tests.lab.paths import PROJECT
from tests.lab.processes import run

ONE, TWO, OUTSIDE, CPU = (
    Node("gpu-1", gpus=4),
    Node("gpu-2", taint="team=ml:NoSchedule"),
    Node("gpu-4"),
    Node("cpu-5", gpus=0),
)
PLAY = ("--limit", "gpu-1,gpu-2")
HOLD = "nvidia.com/gpu.deploy.operands"


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(ONE, TWO, OUTSIDE, CPU)


def test_check_mode_shows_the_plan_and_changes_nothing():
    before = cluster_state(), host_state(ONE), host_state(TWO)
    done = playbook("site.yml", *PLAY, "--check", "--diff", **BEHIND_PROXY)
    assert done.code == 0, done
    assert f"install the release gpu-operator/gpu-operator, chart {outside.VERSION}" in done.stdout
    assert "keep the operator off cpu-5, gpu-4" in done.stdout
    assert "+    - name: HTTPS_PROXY" in done.stdout
    assert "gpu-1, gpu-2: write /etc/gpuops-bringup/runtime.env" in done.stdout
    assert "and restart containerd.service" in done.stdout
    assert done.changed == 3  # The release, and each runtime's proxy.
    assert done.verdicts == {"gpu-1": "unknown", "gpu-2": "unknown"}
    assert (cluster_state(), host_state(ONE), host_state(TWO)) == before


def test_first_install_proves_every_gpu_and_leaves_other_nodes_alone(kube):
    before = host_state(OUTSIDE)
    done = playbook("site.yml", *PLAY, **BEHIND_PROXY)
    assert done.code == 0, done
    driver = policy()["driver"]["version"]
    rows = [line.split() for line in done.stdout.splitlines() if " passed " in line and line.startswith("gpu-")]
    assert rows == [
        ["gpu-1", "passed", "4", driver, "4", "4", "of", "4"],
        ["gpu-2", "passed", "2", driver, "2", "2", "of", "2"],
    ]
    assert "waiting for" in done.stderr
    assert not verify_pods()

    assert "the operator is kept off these GPU nodes: gpu-4" in done.stdout
    assert host_state(OUTSIDE) == before
    assert all("node-feature-discovery" in pod or pod.startswith("gpu-operator") for pod, _, _ in containers(OUTSIDE))
    assert kube.get("/api/v1/nodes/gpu-4")["metadata"]["labels"][HOLD] == "false"
    assert HOLD not in kube.get("/api/v1/nodes/cpu-5")["metadata"]["labels"]


def test_second_run_changes_and_restarts_nothing():
    before = cluster_state(), containers(ONE, TWO), host_state(ONE), host_state(TWO)
    done = playbook("site.yml", *PLAY, **BEHIND_PROXY)
    assert (done.code, done.changed, revisions()) == (0, 0, 1), done
    assert (done.verdicts, done.result("gpu_plan_info")["changes"]) == ({"gpu-1": "passed", "gpu-2": "passed"}, [])
    assert (cluster_state(), containers(ONE, TWO), host_state(ONE), host_state(TWO)) == before


def test_a_node_that_joins_and_one_that_was_held_come_up_without_touching_the_others():
    before = containers(ONE, TWO)
    cluster.join(Node("gpu-3"))
    done = playbook("site.yml", "--limit", "gpu-3,gpu-4", **BEHIND_PROXY)
    assert done.verdicts == {"gpu-3": "passed", "gpu-4": "passed"}, done
    assert (done.code, revisions()) == (0, 1)
    assert containers(ONE, TWO) == before


def test_a_change_to_the_release_does_not_reach_beyond_the_limit():
    values = {"dcgmExporter": {"hostNetwork": True}}
    done = playbook("site.yml", "--limit", "gpu-3", gpu_operator_values=values, **BEHIND_PROXY)
    assert done.verdicts == {"gpu-3": "change-beyond-limit"}, done
    assert "hostNetwork: true" in done.stdout
    assert revisions() == 1


def test_running_work_is_neither_tested_on_nor_interrupted():
    start_gpu_job(ONE, gpus=3)
    try:
        before = containers(ONE)
        done = playbook("gpuops.bringup.verify", "--limit", "gpu-1")
        assert (done.code, done.verdicts) == (0, {"gpu-1": "busy"}), done
        assert "1 of 4 were tested" in done.stdout

        done = playbook("gpuops.bringup.verify", "--limit", "gpu-1,gpu-2", gpu_verify_image=images.SILENT)
        assert "info: gpu-2: CUDA works on the host itself" in done.stdout, done  # And gpu-1 is not tried.

        done = playbook("site.yml", gpu_operator_version=outside.NEXT_VERSION, **BEHIND_PROXY)
        assert set(done.verdicts.values()) == {"change-interrupts-work"}, done
        assert "pod default/training on gpu-1" in done.stdout
        assert codes(module("gpu_operator_release", state="absent")) == ["change-interrupts-work"]
        assert (containers(ONE), revisions()) == (before, 1)
    finally:
        end_gpu_job()


def test_the_table_keeps_out_of_another_callbacks_output():
    done = playbook("gpuops.bringup.verify", env={"ANSIBLE_STDOUT_CALLBACK": "ansible.builtin.oneline"})
    assert "\nNODE " not in done.stdout
    assert "Nodes: 4 passed." in done.stderr


@pytest.mark.parametrize("source", ["archive", "git"])
def test_the_installed_collection_works_outside_the_checkout(source, tmp_path):
    if source == "archive":
        run("ansible-galaxy", "collection", "build", PROJECT, "--output-path", tmp_path)
        requirement = next(tmp_path.glob("*.tar.gz"))
    else:  # A repository of the working tree as it is now, committed or not.
        git = ["git", f"--git-dir={tmp_path}/bringup.git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        run(*git, "init", "--bare")
        run(*git, f"--work-tree={PROJECT}", "add", "--all", cwd=PROJECT)
        run(*git, f"--work-tree={PROJECT}", "commit", "--message=Test")
        requirement = f"git+file://{tmp_path}/bringup.git"
    run("ansible-galaxy", "collection", "install", requirement, "--force", "-p", tmp_path / "installed")
    files = json.loads((tmp_path / "installed/ansible_collections/gpuops/bringup/FILES.json").read_text())["files"]
    assert not [item["name"] for item in files if item["name"].startswith(("tests", "molecule", "collections", ".c"))]
    env = {"ANSIBLE_COLLECTIONS_PATH": tmp_path / "installed", "PYTHONPATH": None}
    done = playbook("gpuops.bringup.site", env=env, cwd=tmp_path, **BEHIND_PROXY)
    assert (done.code, done.changed, set(done.verdicts.values())) == (0, 0, {"passed"}), done
    assert "driver" in release_values()
