"""What the fault tests share: the seeded subset, a cluster with a user's things in it, and what converged means."""

import os
import random
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.integration.support import release_values, verify_pods
from tests.lab import cluster, fleet, outside
from tests.lab.ansible import playbook
from tests.lab.kube import Kube
from tests.lab.processes import run

ALL = os.environ.get("LAB_FAULTS") == "all"
SEED = os.environ.get("LAB_SEED", "7")
only_in_full = pytest.mark.skipif(not ALL, reason="`make faults` runs it")

NODES = fleet.nodes(3, gpus=2)
PASSED = {node.name: "passed" for node in NODES}
VALUES = {"dcgmExporter": {"hostNetwork": True}}
SETTINGS = {
    "gpu_operator_chart": outside.WEB / f"nvidia/gpu-operator-{outside.VERSION}.tgz",
    "gpu_operator_values": VALUES,
    "gpu_operator_wait_timeout": 120,
    "gpu_verify_timeout": 90,
}
_THEIRS = "/api/v1/namespaces/gpu-operator/configmaps/theirs"


def some(cases, count):
    """All for `make faults`, and otherwise a few, picked by the seed."""
    return list(cases) if ALL else random.Random(SEED).sample(list(cases), count)


def site(*flags, **variables):
    return playbook("site.yml", *flags, **{**SETTINGS, **variables})


def fresh(nodes=NODES, up=cluster.up_simulated):
    up(*nodes)
    run("kubectl", "create", "namespace", "gpu-operator")
    run("kubectl", "create", "configmap", "theirs", "--namespace=gpu-operator")
    run("kubectl", "label", "nodes", "--all", "team=ml")


def assert_clear(done):
    """It ended right, or it stopped with a cause and a fix."""
    assert "Traceback" not in done.output, done
    if done.code:
        assert "\n  fix:  " in done.stdout, done
    else:
        assert set(done.verdicts.values()) == {"passed"}, done


def assert_converges(nodes=NODES):
    done = site()
    assert (done.code, done.verdicts) == (0, {node.name: "passed" for node in nodes}), done
    assert_tidy()
    return done


def assert_tidy():
    kube = Kube()
    assert release_values()["dcgmExporter"] == VALUES["dcgmExporter"]
    revisions = kube.items("/api/v1/secrets?labelSelector=owner%3Dhelm")
    assert max(revisions, key=lambda item: item["metadata"]["name"])["metadata"]["labels"]["status"] == "deployed"
    assert not verify_pods()
    assert not kube.items("/apis/coordination.k8s.io/v1/namespaces/gpu-operator/leases")
    assert not list(Path(tempfile.gettempdir()).glob("gpuops-*"))
    assert kube.get(_THEIRS)
    for metadata in (node["metadata"] for node in kube.items("/api/v1/nodes")):
        assert metadata["labels"]["team"] == "ml"
        assert "nvidia.com/gpu.deploy.operands" not in metadata["labels"]


def family(pid):
    """A process and all below it."""
    listed = subprocess.run(f"cat /proc/{pid}/task/*/children", shell=True, capture_output=True, check=False).stdout
    return [pid, *(member for child in listed.split() for member in family(int(child)))]
