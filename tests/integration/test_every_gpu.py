"""What counts as proof of a node's GPUs. The tests run in order on one cluster."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.integration.support import apply, codes, end_gpu_job, start_gpu_job, verify_pods
from tests.lab import cluster, images
from tests.lab.ansible import module, playbook
from tests.lab.kube import Kube
from tests.lab.node import HOST_DRIVER, Node
from tests.lab.paths import CHART, PROJECT
from tests.lab.processes import run, until

OWN = {"driver": True, "toolkit": True}
EIGHT, FOUR = Node("gpu-1", gpus=8, wrong_gpu=5, **OWN), Node("gpu-2", gpus=4, **OWN)
MIG = Node("gpu-3", gpus=2, mig=(3, 3), **OWN)
RECORD = "gpuops.bringup/proof"
EXAMPLES = [
    yaml.safe_load(text) for text in re.findall(r"(?s)```yaml\n(.*?)```", (PROJECT / "docs/proof.md").read_text())
]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(EIGHT, FOUR, MIG)
    run("kubectl", "label", "node", MIG.name, "nvidia.com/mig.config=all-1g.10gb")


def site(*flags, **variables):
    return playbook("site.yml", *flags, gpu_operator_chart=CHART, **variables)


def verify(node=FOUR, **arguments):
    result = module("gpu_verify_pod", nodes=[node.name], **arguments)
    assert not verify_pods()
    return result, result["nodes"][0]


def documented(word):
    """The values that the docs give for one kind of sharing."""
    return next(item for item in EXAMPLES if word in json.dumps(item))["gpu_operator_values"]


def restart_plugin(node):
    selectors = f"--field-selector=spec.nodeName={node.name}", "--selector=app=nvidia-device-plugin-daemonset"
    run("kubectl", "delete", "pods", "--namespace=gpu-operator", *selectors)


def await_offer(node, resource, amount):
    path = f"/api/v1/nodes/{node.name}"
    until(resource, lambda: Kube().get(path)["status"]["allocatable"].get(f"nvidia.com/{resource}") == str(amount))


def test_one_wrong_gpu_of_eight_is_named_and_mig_slices_are_not_gpus():
    run("kubectl", "cordon", "gpu-1", "gpu-2")
    done = site(gpu_verify_uncordon=True)
    assert done.verdicts == {"gpu-1": "gpu-wrong-result", "gpu-2": "passed", "gpu-3": "passed"}, done
    uuid = re.search("UUID=(.*)", EIGHT.path("var/lib/lab/pci/0000:15:00.0/card").read_text())[1]
    assert f"seen: {uuid} (NVIDIA H100" in done.stdout
    assert re.search(r"gpu-1 +failed +8 .* 8 +7 of 8", done.stdout)
    assert re.search(r"gpu-3 +passed +2 .* 6 slices +2 of 2", done.stdout)
    assert [node["spec"].get("unschedulable") for node in Kube().items("/api/v1/nodes")] == [True, None, None]


def test_a_gpu_that_the_driver_or_the_bus_has_lost():
    FOUR.sh("mv /dev/nvidia3 /root/")
    assert site("--limit", "gpu-2").verdicts == {"gpu-2": "gpu-lost"}
    FOUR.sh("mv /var/lib/lab/pci/0000:13:00.0 /root/")
    restart_plugin(FOUR)
    await_offer(FOUR, "gpu", 3)
    done = site("--limit", "gpu-2")
    assert done.verdicts == {"gpu-2": "gpu-count-mismatch"}, done
    assert "the node has 3 GPUs, and had 4 before" in done.stdout
    assert site("--limit", "gpu-2", gpu_expect={"count": 4}).verdicts == {"gpu-2": "gpu-unexpected"}

    FOUR.sh("mv /root/nvidia3 /dev/; mv /root/0000:13:00.0 /var/lib/lab/pci/")
    assert "only 3 of 4 GPUs are allocatable" in site("--limit", "gpu-2").stdout
    restart_plugin(FOUR)
    await_offer(FOUR, "gpu", 4)


def test_expectations_of_a_group_and_of_a_host(tmp_path):
    fits = {"count": 4, "model": "h100", "driver": HOST_DRIVER.partition(".")[0]}
    hosts = {"gpu-3": {"gpu_expect": {"model": "A100"}}}
    (tmp_path / "more.yml").write_text(json.dumps({"gpu_nodes": {"vars": {"gpu_expect": fits}, "hosts": hosts}}))
    done = playbook("gpuops.bringup.verify", "-i", tmp_path / "more.yml", "--limit", "gpu-2,gpu-3")
    assert done.verdicts == {"gpu-2": "passed", "gpu-3": "gpu-unexpected"}, done


def test_a_busy_node_is_trusted_only_on_its_record():
    def outcome():
        result, row = verify()
        assert (row["status"], row["proved"], codes(result)) == ("busy", 1, ["gpus-busy"])
        return result["failed"], result["changed"]

    def record(text):
        Kube().patch("/api/v1/nodes/gpu-2", {"metadata": {"annotations": {RECORD: text}}})

    passed = Kube().get("/api/v1/nodes/gpu-2")["metadata"]["annotations"][RECORD]
    start_gpu_job(FOUR, gpus=3)
    assert outcome() == (False, False)
    record(passed.replace(HOST_DRIVER, "570.1.1"))
    assert outcome() == (True, False)
    record(passed.replace("passed", "unproved"))
    assert outcome() == (True, False)
    record(None)  # It served GPU pods before our first run.
    assert [outcome(), outcome()] == [(False, True), (False, False)]
    end_gpu_job()


def test_a_test_of_ones_own_gets_the_whole_node():
    test = {"image": images.PAUSE, "command": ["sh", "-c", "echo saw $(nvidia-smi -L | wc -l)"], "expect": "saw 4"}
    result, _ = verify(test={**test, "expect": "saw 5"})
    assert codes(result) == ["node-test-failed"]
    assert "saw 4" in result["msg"]
    assert codes(verify(test={**test, "command": ["sh", "-c", "echo saw 4; exit 3"]})[0]) == ["node-test-failed"]
    assert verify(test=test)[1]["status"] == "passed"


def test_pods_read_the_counters_whatever_the_image():
    FOUR.sh("cp /dev/nvidia2 /root/sound; echo REMAP_PENDING=Yes >>/dev/nvidia2")
    try:
        results = [verify()[0], verify(image=images.OWN_VECTORADD)[0]]
    finally:
        FOUR.sh("cat /root/sound >/dev/nvidia2")
    assert [(codes(result), result["changed"]) for result in results] == [
        (["gpu-needs-reset"], True),
        (["gpu-needs-reset"], False),
    ]


def test_an_image_of_ones_own():
    result, row = verify(image=images.OWN_VECTORADD)
    assert (row["proved"], row["driver"], codes(result)) == (4, HOST_DRIVER, [])
    result, row = verify(image=images.OWN_VECTORADD, command=["vectoradd"])
    assert (row["proved"], codes(result)) == (4, [])


def test_two_runs_at_once_on_one_node():
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: module("gpu_verify_pod", nodes=["gpu-2"]), range(2)))
    assert [result["nodes"][0]["status"] for result in results] == ["passed"] * 2, results


def test_a_quota_and_an_admission_policy_are_named():
    run("kubectl", "create", "namespace", "guarded")
    run("kubectl", "create", "quota", "gpus", "-n", "guarded", "--hard=requests.nvidia.com/gpu=1")
    until("the quota", lambda: Kube().get("/api/v1/namespaces/guarded/resourcequotas/gpus")["status"])
    assert codes(verify(namespace="guarded")[0]) == ["quota-exceeded"]
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    scope = {"resourceRules": rules, "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "guarded"}}}
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no"}}
    apply(
        {
            **common,
            "kind": "ValidatingAdmissionPolicy",
            "spec": {"matchConstraints": scope, "validations": [{"expression": "false"}]},
        },
        {
            **common,
            "kind": "ValidatingAdmissionPolicyBinding",
            "spec": {"policyName": "no", "validationActions": ["Deny"]},
        },
    )
    until("the policy", lambda: codes(verify(namespace="guarded")[0]) == ["admission-denied"], seconds=20)


def test_a_container_that_sees_every_gpu_proves_none():
    values = {"devicePlugin": {"env": [{"name": "DEVICE_LIST_STRATEGY", "value": "cdi-annotations"}]}}
    done = site(gpu_operator_values=values)
    assert set(done.verdicts.values()) == {"gpus-not-isolated"}, done
    assert "0 of 4" in done.stdout


@pytest.mark.parametrize(("word", "resource"), [("timeSlicing", "gpu.shared"), ("mps", "gpu")])
def test_shared_gpus_are_each_reached_by_one_slice(word, resource):
    assert site(gpu_operator_values=documented(word)).verdicts["gpu-2"] == "passed"
    await_offer(EIGHT, resource, 32)
    await_offer(FOUR, resource, 16)
    result = module("gpu_verify_pod", nodes=["gpu-1", "gpu-2"])
    assert [(row["status"], row["proved"], row["gpus"], row["sliced"]) for row in result["nodes"]] == [
        ("failed", 7, 8, True),
        ("passed", 4, 4, True),
    ], result
    assert result["nodes"][1]["example"]["resource"] == f"nvidia.com/{resource}"


def test_packed_slices_reach_every_gpu_and_so_does_a_test_of_ones_own():
    values = documented("mps")
    values["devicePlugin"] = {
        **values["devicePlugin"],
        "env": [{"name": "SHARED_DEVICES_ALLOCATION_POLICY", "value": "packed"}],
    }
    done = site("--skip-tags=gpu_verify", gpu_operator_values=values)
    assert done.code == 0, done
    not_the_last = {"image": images.PAUSE, "command": ["sh", "-c", "! test -e /dev/nvidia3"]}
    result, row = verify(test=not_the_last)
    assert (row["proved"], codes(result)) == (4, ["node-test-failed"])


def test_mig_under_its_own_resource_name():
    site(gpu_operator_values=documented("mixed"))
    await_offer(MIG, "mig-1g.10gb", 6)
    await_offer(MIG, "gpu", 0)
    _, row = verify(MIG)
    assert (row["status"], row["proved"], row["example"]["resource"]) == ("passed", 2, "nvidia.com/mig-1g.10gb")
