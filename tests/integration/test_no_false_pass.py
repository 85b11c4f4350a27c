"""What must not pass for a proof, and what a Node remembers. Each node has a story, and one run serves them all."""

import pytest

from tests.integration.support import apply, codes, diagnose, end_gpu_job, start_gpu_job, workload
from tests.lab import cluster, fleet, images
from tests.lab.ansible import module
from tests.lab.kube import Kube
from tests.lab.processes import run, until

pytestmark = pytest.mark.simulated
NODES = fleet.nodes(10, gpus=2)
CRASH_LOOP, NO_IMAGE, HANG, WRONG, ECC, OWN_TEST, SHARED, IMPOSTOR, SOUND, CLAIMED = NODES
QUIET_TEST = {"image": images.SILENT}
FAILING_TEST = {**QUIET_TEST, "expect": "all is well"}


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


CAUSES = {
    "gpu-3": "wait-timed-out",
    "gpu-4": "gpu-wrong-result",
    "gpu-5": "gpu-errors-logged",
    "gpu-6": "node-test-failed",
}
FAILING = [(node, {}) for node in (HANG, WRONG, ECC, OWN_TEST)]


@pytest.fixture(scope="module")
def afterwards():
    """Four nodes pass, and then fail one check each. The faults hide, jobs take GPUs, and verify runs again."""
    assert verify(FAILING)[1] == [("passed",)] * 4
    for node, fault in ((HANG, "hang"), (WRONG, "wrong"), (ECC, "ecc")):
        fleet.set_fault(node.name, fault)
    verify(FAILING[:1], timeout=3)
    runs = [verify(FAILING[1:], test=FAILING_TEST)[0] for _ in range(2)]
    assert [result["changed"] for result in runs] == [True, False]
    for node in (HANG, WRONG, ECC):
        fleet.set_fault(node.name, None)
        start_gpu_job(node, gpus=1 + (node is HANG), name=node.name)
    return verify(FAILING)


@pytest.mark.parametrize(("index", "cause"), list(enumerate(CAUSES.values())))
def test_verify_remembers_a_failure(afterwards, index, cause):
    result, outcomes = afterwards
    assert (outcomes[index][:2], result["changed"]) == (("failed", cause), False)


@pytest.mark.usefixtures("afterwards")
def test_diagnose_reports_it_live_and_from_a_bundle(tmp_path):
    done, found = diagnose("--limit", ",".join(CAUSES), gpu_diagnose_save=tmp_path / "saved")
    assert (dict(found), "No fault" in done.stdout) == (CAUSES, False), done
    saved = module("gpu_diagnosis_info", bundle=str(tmp_path / "saved"))["findings"]
    assert {item["node"]: item["code"] for item in saved if item["severity"] == "error"} == CAUSES


@pytest.mark.usefixtures("afterwards")
def test_it_is_forgotten_when_that_same_check_passes():
    for node in (HANG, WRONG, ECC):
        end_gpu_job(node.name)
    assert verify(FAILING, test=QUIET_TEST)[1] == [("passed",)] * 4
    assert not [key for node, _ in FAILING for key in node_object(node)["metadata"]["annotations"] if "failed" in key]


def test_a_test_that_could_not_run_is_no_pass():
    fleet.set_slices(SHARED.name, 4)
    until("the slices", lambda: node_object(SHARED)["status"]["allocatable"]["nvidia.com/gpu"] == "8")
    start_gpu_job(SHARED, name=SHARED.name)
    run("kubectl", "cordon", SHARED.name)
    assert verify([(SHARED, {})], test=QUIET_TEST, uncordon=True)[1] == [("busy", "node-test-not-run")]
    assert node_object(SHARED)["spec"]["unschedulable"]


def test_a_node_whose_gpus_are_held_through_a_claim_is_not_idle():
    claims = {"nodeName": CLAIMED.name, "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
    apply(workload("claimant", images.PAUSE, "Pod", {"resources": {"claims": [{"name": "gpu"}]}}, claims))
    assert verify([(CLAIMED, {})], test=QUIET_TEST)[1] == [("busy", "node-test-not-run")]
    fleet.set_fault(CLAIMED.name, "wrong")
    result, outcomes = verify([(CLAIMED, {})])
    assert (outcomes, result["suspects"]) == ([("failed", "gpu-wrong-result")], [])


def test_each_host_has_its_own_settings():
    stories = [
        (SOUND, {"test": {}, "image": ""}, ("passed",)),
        (OWN_TEST, {"uncordon": False, "test": QUIET_TEST}, ("passed",)),
        (HANG, {"timeout": 2}, ("failed", "wait-timed-out")),
        (WRONG, {"image": "registry.example.com/missing:1"}, ("failed", "image-pull-failed")),
        (ECC, {}, ("failed", "node-test-failed")),
    ]
    fleet.set_fault(HANG.name, "hang")
    run("kubectl", "cordon", *(node.name for node, _, _ in stories))
    _, outcomes = verify([(node, {"verify": own}) for node, own, _ in stories], test=FAILING_TEST, uncordon=True)
    assert outcomes == [outcome for _, _, outcome in stories]
    assert [node for node, _, _ in stories if not node_object(node)["spec"].get("unschedulable")] == [SOUND]


def test_a_host_that_is_another_machine_leaves_nothing_of_its_own_on_the_node():
    facts = module("nvidia_driver_facts", on=SOUND.name)["ansible_facts"]["nvidia"]
    diagnosis = module("gpu_diagnosis_info", hosts=[{"name": IMPOSTOR.name, "facts": facts}], only_hosts=True)
    assert (codes(diagnosis), diagnosis["gpu_nodes"]) == (["host-not-the-node"], [IMPOSTOR.name])
    facts.pop("identity")  # Clones share their IDs, and only their GPUs tell them apart.
    assert verify([(IMPOSTOR, {"facts": facts}), (SOUND, {"facts": facts})])[1] == [
        ("failed", "host-not-the-node"),
        ("passed",),
    ]
    notes = str(node_object(IMPOSTOR)["metadata"].get("annotations"))
    assert not any(gpu["uuid"][4:12] in notes for gpu in facts["gpus"])
