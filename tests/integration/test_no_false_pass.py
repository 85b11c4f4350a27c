"""What must not pass for a proof, and what a Node remembers. Each node has a story, and one run serves them all."""

import pytest

from tests.integration.support import apply, diagnose, end_gpu_job, start_gpu_job, workload
from tests.lab import cluster, fleet, images
from tests.lab.ansible import module
from tests.lab.kube import Kube
from tests.lab.processes import run, until

pytestmark = pytest.mark.simulated
NODES = fleet.nodes(9, gpus=2)
CRASH_LOOP, NO_IMAGE, HANG, WRONG, ECC, OWN_TEST, SHARED, IMPOSTOR, SOUND = NODES
QUIET_TEST = {"image": images.SILENT}


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up_simulated(*NODES, advertised=True)


def verify(entries, **options):
    """The result, and each node's status with the codes of its errors."""
    hosts = [{"name": node.name, **entry} for node, entry in entries]
    result = module("gpu_verify_pod", hosts=hosts, **options)
    errors = [(item["node"], item["code"]) for item in result["findings"] if item["severity"] == "error"]
    return result, [
        (row["status"], *dict.fromkeys(code for name, code in errors if name == row["name"])) for row in result["nodes"]
    ]


def node_object(node):
    return Kube().get(f"/api/v1/nodes/{node.name}")


def test_pods_that_merely_hold_gpus_are_no_evidence():
    fleet.set_fault(CRASH_LOOP.name, "wrong")
    limits = {"resources": {"limits": {"nvidia.com/gpu": 2}}}
    for node, image in ((CRASH_LOOP, images.VECTORADD), (NO_IMAGE, "registry.example.com/missing:1")):
        apply(workload(node.name, image, "Pod", limits, {"nodeName": node.name}))
    until("both", lambda: all(word in run("kubectl", "get", "pods") for word in ("CrashLoop", "ErrImagePull")))
    assert verify([(CRASH_LOOP, {}), (NO_IMAGE, {})])[1] == [("busy", "gpus-busy")] * 2


def test_a_failure_is_remembered_until_that_same_check_passes(tmp_path):
    plain = [(node, {}) for node in (HANG, WRONG, ECC, OWN_TEST)]
    assert verify(plain)[1] == [("passed",)] * 4
    for node, fault in ((HANG, "hang"), (WRONG, "wrong"), (ECC, "ecc")):
        fleet.set_fault(node.name, fault)
    own = {HANG.name: {"timeout": 3}, OWN_TEST.name: {"test": {**QUIET_TEST, "expect": "all is well"}}}
    failing = [(node, {"verify": own.get(node.name)}) for node, _ in plain]
    causes = ["wait-timed-out", "gpu-wrong-result", "gpu-errors-logged", "node-test-failed"]
    assert verify(failing)[1] == [("failed", cause) for cause in causes]
    assert not verify(failing[1:])[0]["changed"]

    for node in (HANG, WRONG, ECC):
        fleet.set_fault(node.name, None)
        start_gpu_job(node, gpus=1 + (node is HANG), name=node.name)
    result, outcomes = verify(plain)
    assert ([outcome[:2] for outcome in outcomes], result["changed"]) == ([("failed", code) for code in causes], False)
    expected = [(node.name, cause) for (node, _), cause in zip(plain, causes, strict=True)]
    done, found = diagnose("--limit", ",".join(name for name, _ in expected), gpu_diagnose_save=tmp_path / "saved")
    assert (found, "No fault" in done.stdout) == (expected, False), done
    saved = module("gpu_diagnosis_info", bundle=str(tmp_path / "saved"))["findings"]
    assert [(item["node"], item["code"]) for item in saved if item["severity"] == "error"] == expected

    for node in (HANG, WRONG, ECC):
        end_gpu_job(node.name)
    assert verify(plain, test=QUIET_TEST)[1] == [("passed",)] * 4
    assert not [key for node, _ in plain for key in node_object(node)["metadata"]["annotations"] if "failed" in key]


def test_a_test_that_could_not_run_is_no_pass_and_each_host_has_its_own_settings():
    slices = {"nvidia.com/gpu": "8"}
    fleet.set_slices(SHARED.name, 4)
    until("the slices", lambda: slices.items() <= node_object(SHARED)["status"]["allocatable"].items())
    start_gpu_job(SHARED, name=SHARED.name)
    nodes = (SHARED, SOUND, HANG, WRONG, ECC)
    run("kubectl", "cordon", *(node.name for node in nodes))
    own = [{}, {"test": {}, "image": ""}, {"uncordon": False}, {"image": "registry.example.com/missing:1"}]
    own.append({"test": {**QUIET_TEST, "expect": "all is well"}})
    entries = [(node, {"verify": settings}) for node, settings in zip(nodes, own, strict=True)]
    assert verify(entries, test=QUIET_TEST, uncordon=True)[1] == [
        ("busy", "node-test-not-run"),
        ("passed",),
        ("passed",),
        ("failed", "image-pull-failed"),
        ("failed", "node-test-failed"),
    ]
    assert [node for node in nodes if not node_object(node)["spec"].get("unschedulable")] == [SOUND]


def test_a_host_that_is_another_machine_leaves_nothing_of_its_own_on_the_node():
    facts = module("nvidia_driver_facts", on=SOUND.name)["ansible_facts"]["nvidia"]
    assert verify([(IMPOSTOR, {"facts": facts}), (SOUND, {"facts": facts})])[1] == [
        ("failed", "host-not-the-node"),
        ("passed",),
    ]
    notes = str(node_object(IMPOSTOR)["metadata"].get("annotations"))
    assert not any(gpu["uuid"][4:12] in notes for gpu in facts["gpus"])
