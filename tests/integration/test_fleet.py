"""The whole way on simulated nodes, which work by cause and effect as the real ones do."""

import re

import pytest

from tests.integration.support import BEHIND_PROXY, cluster_state, codes, verify_pods
from tests.lab import cluster, fleet, images
from tests.lab.ansible import module, playbook
from tests.lab.node import Node
from tests.lab.processes import run, until

pytestmark = pytest.mark.simulated
NODES = [*fleet.nodes(4), Node("gpu-5", gpus=8, driver=True), Node("gpu-6", gpus=8, wrong_gpu=3)]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up_simulated(*NODES)
    fleet.crowd(NODES, 30)


def test_site_proves_each_node_and_then_changes_nothing():
    expected = {node.name: "passed" for node in NODES} | {"gpu-6": "gpu-wrong-result"}
    done = playbook(**BEHIND_PROXY)
    assert done.verdicts == expected, done
    assert "7 of 8" in done.stdout
    before = cluster_state()
    done = playbook(**BEHIND_PROXY)
    assert (done.verdicts, done.changed, cluster_state(), verify_pods()) == (expected, 0, before, []), done


def test_each_container_has_its_own_device_and_says_only_what_its_command_asks(kube):
    scripts = ["nvidia-smi -L; vectoradd | tee /dev/termination-log"] * 7 + ["vectoradd"]
    common = {"image": images.VECTORADD, "resources": {"limits": {"nvidia.com/gpu": 1}}}
    containers = [{"name": f"c{index}", "command": ["sh", "-c", text], **common} for index, text in enumerate(scripts)]
    spec = {"nodeName": "gpu-1", "restartPolicy": "Never", "containers": containers}
    kube.call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": "eight"}, "spec": spec})
    statuses = until(
        "its end", lambda: kube.get("/api/v1/namespaces/default/pods/eight")["status"].get("containerStatuses")
    )
    *told, silent = [status["state"]["terminated"].get("message") for status in statuses]
    assert len({re.search(r"UUID: (GPU-\S+)\)", text)[1] for text in told}) == 7
    assert silent is None
    assert re.fullmatch(r"\[Vector.*Test PASSED\nDone\n", run("kubectl", "logs", "eight", "--container=c7"), re.DOTALL)


def test_diagnose_names_each_broken_node():
    fleet.break_nodes(NODES[:4])
    causes = {"driver-kernel-headers", "runtime-not-injecting", "plugin-config-invalid", "node-not-ready"}
    until("all four causes", lambda: causes <= set(codes(module("gpu_diagnosis_info"))), seconds=30)
