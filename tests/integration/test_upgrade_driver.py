"""Five nodes get a bad driver and go back, then a good one in a run that is killed. A sixth has a host driver."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.support import (
    BEHIND_PROXY,
    cluster_state,
    codes,
    containers,
    end_gpu_job,
    policy,
    revisions,
    start_gpu_job,
)
from tests.lab import cluster
from tests.lab.ansible import command, module, playbook
from tests.lab.kube import Kube
from tests.lab.node import HOST_DRIVER, Node
from tests.lab.outside import BAD_DRIVER, NEXT_DRIVER
from tests.lab.paths import PROJECT
from tests.lab.processes import run, until
from tests.lab.standins.upgrades import SKIP, STATE

FIVE = [Node(f"gpu-{number}") for number in range(1, 6)]
OWN = Node("gpu-6", driver=True)
PLAYBOOK = "gpuops.bringup.upgrade_driver"
# The lab's jobs are bare pods, which the operator evicts only by force.
FORCE = {"driver": {"upgradePolicy": {"gpuPodDeletion": {"force": True}}}}


def upgrade(version="", *flags, **variables):
    done = playbook(PLAYBOOK, *flags, **BEHIND_PROXY, gpu_operator_driver_version=version, **variables)
    assert "Traceback" not in done.output, done
    return done


def loaded():
    return [node.path("var/lib/lab/module/nvidia/version").read_text().strip() for node in FIVE]


def nodes_with(test):
    return [node["metadata"]["name"] for node in Kube().items("/api/v1/nodes") if test(node)]


def held():
    return nodes_with(lambda node: SKIP in node["metadata"]["labels"])


def cordoned():
    return nodes_with(lambda node: node["spec"].get("unschedulable"))


def marked():
    return nodes_with(
        lambda node: any("/driver-" in key or "initial" in key for key in node["metadata"]["annotations"])
    )


def verdicts(*statuses):
    return {node.name: status for node, status in zip([*FIVE, OWN], [*statuses, "unknown"], strict=True)}


@pytest.fixture(scope="module")
def old():
    cluster.up(*FIVE, OWN)
    done = playbook(**BEHIND_PROXY)
    assert done.code == 0, done
    for node in FIVE[3:]:
        start_gpu_job(node, name=f"on-{node.name}")
    return policy()["driver"]["version"]


def test_check_lists_the_order_and_the_pods_and_a_missing_image_changes_nothing(old):
    before = cluster_state(), containers(*FIVE)
    done = upgrade(
        NEXT_DRIVER, "--check", gpu_operator_driver_batch=2, gpu_allow_disruption=True, gpu_operator_values=FORCE
    )
    result = done.result("gpu_driver_upgrade")
    assert (done.code, done.changed, codes(result)) == (0, 1, ["driver-not-managed"]), done
    assert result["batches"] == [["gpu-1"], ["gpu-2", "gpu-3"], ["gpu-4", "gpu-5"]]
    assert "gpu-5: pod default/on-gpu-5 gets 600 s to end, or it is evicted" in done.output

    done = upgrade("999.9.9")
    assert (set(done.verdicts.values()), done.changed) == ({"image-pull-failed"}, 0), done
    done = upgrade(NEXT_DRIVER, gpu_operator_values={"mig": {"strategy": "none"}})
    assert set(done.verdicts.values()) == {"driver-upgrade-not-alone"}, done
    assert (cluster_state(), containers(*FIVE)) == before


def test_with_a_bad_canary_four_keep_their_driver_and_pods_and_the_way_back_works(old):
    before = containers(*FIVE[1:], OWN)
    done = upgrade(BAD_DRIVER, gpu_allow_disruption=True)
    assert done.failed_hosts == ["gpu-1"], done
    assert done.result("gpu_driver_upgrade")["nodes"][0]["proved"] == 1
    assert f"-e gpu_operator_driver_version={old}" in done.stdout
    assert loaded() == [BAD_DRIVER, *[old] * 4]
    assert (held(), cordoned()) == ([node.name for node in FIVE[1:]], ["gpu-1"])

    done = playbook(**BEHIND_PROXY)
    assert (done.failed_hosts, done.changed) == (["gpu-1"], 0), done
    assert "(driver-upgrade-unfinished)" in done.stdout
    assert len(held()) == 4

    done = upgrade(old)
    assert done.verdicts == verdicts("passed", "passed", "passed", "busy", "busy"), done
    assert loaded() == [old] * 5
    until("all to rest", lambda: len(nodes_with(lambda n: n["metadata"]["labels"].get(STATE) == "upgrade-done")) >= 5)
    assert (held(), cordoned(), marked()) == ([], [], [])
    assert containers(*FIVE[1:], OWN) == before


def test_killed_half_way_it_releases_no_more_and_then_resumes(old):
    run("kubectl", "cordon", "gpu-3")
    words = command(PLAYBOOK, **BEHIND_PROXY, gpu_operator_driver_version=NEXT_DRIVER)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(words, cwd=PROJECT, **quiet) as process:
        try:
            until("the second node's release", lambda: loaded()[0] == NEXT_DRIVER and len(held()) == 3, seconds=120)
            [worker] = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        finally:
            process.kill()
    stat = Path(f"/proc/{worker}/stat")
    until("its worker to give up", lambda: not stat.exists() or ") Z " in stat.read_text(), seconds=90)
    assert (loaded()[2:], held()) == ([old] * 3, ["gpu-3", "gpu-4", "gpu-5"])

    jobs = containers(*FIVE[3:])
    done = upgrade(gpu_operator_driver_job_timeout=1, gpu_operator_driver_batch=2)
    assert done.verdicts == verdicts("passed", "passed", "passed", "node-busy", "node-busy"), done
    assert loaded() == [*[NEXT_DRIVER] * 3, old, old]
    assert (held(), cordoned(), containers(*FIVE[3:])) == (["gpu-4", "gpu-5"], ["gpu-3"], jobs)


def test_a_job_is_waited_for_and_evicted_only_if_allowed(old, kube):
    words = command(PLAYBOOK, "--limit", "gpu-4", **BEHIND_PROXY)
    with subprocess.Popen(words, cwd=PROJECT, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert any("waiting for its GPU pods to end (default/on-gpu-4)" in line for line in process.stderr)
        assert (cordoned(), loaded()[3]) == (["gpu-3", "gpu-4"], old)
        end_gpu_job("on-gpu-4")
        process.communicate()
    assert (process.returncode, held()) == (0, ["gpu-5"])

    done = upgrade(gpu_operator_driver_job_timeout=1, gpu_allow_disruption=True, gpu_operator_values=FORCE)
    assert done.verdicts == verdicts(*["passed"] * 5), done
    assert not kube.items("/api/v1/namespaces/default/pods")
    assert loaded() == [NEXT_DRIVER] * 5
    assert (held(), cordoned(), marked()) == ([], ["gpu-3"], [])
    assert [row["driver"] for row in done.result("gpu_driver_upgrade")["nodes"]] == [*loaded(), HOST_DRIVER]


def test_the_version_stays_and_a_second_run_changes_nothing(old, tmp_path):
    before = revisions(), containers(*FIVE)
    python = tmp_path / "python"  # With another interpreter it runs as a module, as on a cluster host.
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    keywords = {"vars": {"ansible_python_interpreter": python}}
    options = {"driver_version": NEXT_DRIVER, "release_values": FORCE, "proxy": BEHIND_PROXY["gpu_proxy"]}
    result = module("gpu_driver_upgrade", keywords=keywords, hosts=[{"name": "gpu-1"}], **options)
    assert (result["failed"], result["changed"]) == (False, False), json.dumps(result)
    assert result["nodes"][0]["status"] == "passed"
    done = playbook("gpuops.bringup.preflight", **BEHIND_PROXY, gpu_operator_values=FORCE)
    assert done.result("gpu_plan_info")["release"]["action"] == "none", done
    done = playbook("gpuops.bringup.preflight", **BEHIND_PROXY, gpu_operator_values={"driver": {"version": old}})
    assert f"run `ansible-playbook {PLAYBOOK}` with the same settings" in done.output
    assert (revisions(), containers(*FIVE)) == before


def test_a_budget_allows_a_second_canary_your_own_hold_stays_and_uninstall_removes_ours(old):
    run("kubectl", "label", "node", "gpu-1", f"{SKIP}=true")
    done = upgrade(BAD_DRIVER, gpu_operator_values=FORCE, gpu_operator_driver_max_failures=1)
    assert done.failed_hosts == ["gpu-2", "gpu-3"], done
    assert "driver-upgrade-skipped" in codes(done.result("gpu_driver_upgrade"))
    assert loaded() == [NEXT_DRIVER, BAD_DRIVER, BAD_DRIVER, NEXT_DRIVER, NEXT_DRIVER]
    assert playbook("gpuops.bringup.uninstall", "--tags", "gpu_operator").code == 0
    assert (held(), cordoned(), marked()) == (["gpu-1"], ["gpu-3"], [])
