"""What a Node's record and its remembered failures make of a verdict."""

import json
from dataclasses import replace

import pytest

from plugins.action.gpu_diagnosis_info import all_clear
from plugins.module_utils._cluster import proof
from plugins.module_utils._cluster.hardware import Hardware
from plugins.module_utils._cluster.proof import Proof
from plugins.module_utils._findings import Finding
from plugins.module_utils._state import failures
from plugins.module_utils._verify import judge
from plugins.module_utils._verify.history import Circumstances, conclude
from plugins.module_utils._verify.judge import Verdict
from plugins.module_utils._verify.settings import OwnTest, Settings
from tests.unit.builders import machine, node

KNOWN = Hardware(2, (), "580", ["GPU-a", "GPU-b"])
PASSED = Proof("passed", "580", 2, ("a", "b"))
ALL_WELL = Verdict("passed", proved=2, checks={"start": [], "vectoradd": [], "health": []})
HALF = Verdict("busy", proved=1, checks={"start": []})
WRONG = Finding("gpu-wrong-result", "a GPU computed a wrong result", "", ["GPU-a (H100)", "pod p-1: token abc"])
TEST = OwnTest("nccl", None, None, 1)


def holder(ready=True, restarted_at=None):
    status = {"state": {"running": {"startedAt": restarted_at}}, "lastState": {"terminated": {"exitCode": 1}}}
    conditions = [{"type": "Ready", "status": str(ready)}]
    statuses = [status] if restarted_at else []
    return {"metadata": {"name": "job"}, "status": {"conditions": conditions, "containerStatuses": statuses}}


def with_record(record=None, **failed):
    target = node()
    target["metadata"]["annotations"] = {
        **(record.as_patch()["metadata"]["annotations"] if record else {}),
        **failures.to_annotate(target, {check: [finding] for check, finding in failed.items()}),
    }
    return target


def weigh(target, verdict, *holders, test=None, host=None):
    given = Circumstances(Settings(test=test), holders, failures.of_host(host) if host else {}, now=3600)
    return conclude(target, verdict, KNOWN, given)


def said(verdict):
    return verdict.status, *(item.code if item.severity == "error" else item.severity for item in verdict.findings)


@pytest.mark.parametrize(
    ("old", "pod", "expected"),
    [
        (PASSED, holder(), "warning"),
        (PASSED, holder(ready=False), "warning"),
        (replace(PASSED, driver="570"), holder(), "gpus-busy"),
        (replace(PASSED, uuids=("b", "c")), holder(), "gpus-busy"),
        (Proof(), holder(), "gpus-busy"),
        (None, holder(), "warning"),
        (None, holder(ready=False), "gpus-busy"),
        (None, holder(restarted_at="1970-01-01T00:59:00Z"), "gpus-busy"),
        (None, holder(restarted_at="1970-01-01T00:01:00Z"), "warning"),
        (replace(PASSED, state="served"), holder(ready=False), "gpus-busy"),
    ],
)
def test_what_speaks_for_gpus_that_others_hold(old, pod, expected):
    verdict, record = weigh(with_record(old), HALF, pod)
    assert said(verdict) == ("busy", expected)
    assert proof.read(record.as_patch()) == record == (old or record)


def test_a_record_without_a_test_opens_and_is_not_rewritten():
    target = node()
    stored = '{"format": 1, "state": "passed", "driver": "580", "gpus": 2, "uuids": ["a", "b"]}'
    target["metadata"]["annotations"] = {proof.NOTE: stored}
    assert weigh(target, ALL_WELL)[1] == proof.read(target) == PASSED


def test_an_old_pass_that_reached_only_some_gpus_speaks_for_none():
    target = with_record(replace(PASSED, uuids=("a",)))
    assert said(weigh(target, replace(HALF, sliced=True), holder())[0]) == ("busy", "gpus-busy")
    assert weigh(target, ALL_WELL)[1] == PASSED


def test_a_test_that_did_not_run_goes_by_its_own_record():
    _, record = weigh(node(), replace(ALL_WELL, checks={**ALL_WELL.checks, "test": []}), test=TEST)
    assert said(weigh(with_record(record), ALL_WELL, holder(), test=TEST)[0]) == ("busy", "warning")
    for old, test in ((PASSED, TEST), (record, replace(TEST, image="burn")), (replace(record, driver="570"), TEST)):
        assert said(weigh(with_record(old), ALL_WELL, holder(), test=test)[0]) == ("busy", "node-test-not-run")


@pytest.mark.parametrize(
    ("check", "verdict", "cleared"),
    [
        ("vectoradd", ALL_WELL, True),
        ("vectoradd", HALF, False),
        ("health", HALF, False),
        ("start", HALF, True),
        ("hardware", HALF, True),
        ("test", ALL_WELL, False),
        ("host", ALL_WELL, False),
    ],
)
def test_only_the_same_check_clears_a_failure(check, verdict, cleared):
    target = with_record(PASSED, **{check: WRONG})
    last, _ = weigh(target, verdict, *[holder()] * (verdict is HALF))
    assert failures.to_annotate(target, last.checks) == ({failures.PREFIX + check: None} if cleared else {})
    assert (said(last)[:2] == ("failed", WRONG.code)) != cleared


@pytest.mark.parametrize(
    ("code", "state", "expected"),
    [
        ("wait-timed-out", "running", ["vectoradd"]),
        ("node-not-ready", "running", ["vectoradd"]),
        ("wait-timed-out", "waiting", ["start"]),
        ("pod-sandbox-failed", "waiting", ["start"]),
        ("image-pull-failed", "waiting", []),
    ],
)
def test_what_is_learnt_from_a_pod_that_does_not_end(code, state, expected):
    container = {"name": "vectoradd-0", "state": {state: {}}}
    pod = {"spec": {"nodeName": "gpu-1", "containers": [container]}, "status": {"containerStatuses": [container]}}
    assert list(judge.unfinished(Finding(code, "", ""), pod).checks) == expected


def test_an_xid_is_remembered_until_the_host_has_rebooted():
    facts, target = machine().facts, node()
    facts.gpus[0].xids, facts.gpus[0].lost = [48], False
    target["status"]["nodeInfo"]["bootID"] = "first"
    verdict, _ = weigh(target, ALL_WELL, host=facts)
    target["metadata"]["annotations"] = failures.to_annotate(target, verdict.checks)
    assert said(verdict) == ("failed", "gpu-errors-logged")
    for xids in (None, []):  # The log cannot be read, or has moved on.
        facts.gpus[0].xids = xids
        verdict, _ = weigh(target, ALL_WELL, host=facts)
        assert (verdict.status, failures.to_annotate(target, verdict.checks)) == ("failed", {})
    target["status"]["nodeInfo"]["bootID"] = "second"
    assert failures.remembered(target) == []
    assert failures.to_annotate(target, {}) == {"gpuops.bringup/failed-host": None}


def test_a_failure_names_its_gpus_and_quotes_no_log():
    target = with_record(vectoradd=WRONG)
    assert json.loads(target["metadata"]["annotations"]["gpuops.bringup/failed-vectoradd"])["gpus"] == ["GPU-a (H100)"]
    assert failures.to_annotate(target, {"vectoradd": [replace(WRONG, evidence=["GPU-a (H100)", "pod p-2"])]}) == {}


@pytest.mark.parametrize("text", ["", "[]", "{}", "null", '{"gpus": 3}'])
def test_a_failure_that_cannot_be_read_is_still_one(text):
    target = node()
    target["metadata"]["annotations"] = {"gpuops.bringup/failed-health": text}
    assert [finding.severity for finding in failures.remembered(target)] == ["error"]


@pytest.mark.parametrize(("severity", "clear"), [("error", False), ("warning", False), ("info", True)])
def test_no_all_clear_stands_beside_a_fault(severity, clear):
    assert bool(all_clear([replace(WRONG, severity=severity)], ["gpu-1"])) == clear
