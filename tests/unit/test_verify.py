from collections import Counter

import pytest

from plugins.module_utils._cluster import hardware, proof
from plugins.module_utils._cluster.hardware import Hardware
from plugins.module_utils._cluster.proof import Proof
from plugins.module_utils._cluster.requests import gpus_held
from plugins.module_utils._verify import history, judge, pod
from plugins.module_utils._verify.judge import Verdict
from plugins.module_utils._verify.share import Share, share
from tests.unit.builders import node

GPU, MIG = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb"
SHARED = f"{GPU}.shared"


def labels(**more):
    return {f"{GPU}.{key}": str(value) for key, value in more.items()}


@pytest.mark.parametrize(
    ("offered", "told", "taken", "asked", "whole"),
    [
        (8, labels(count=8), 0, {GPU: 8}, True),
        (8, {}, 6, {GPU: 2}, True),
        (8, {}, 8, {}, True),
        (48, labels(count=2, replicas=24), 1, {GPU: 2}, False),
        (48, labels(count=2), 0, {GPU: 2}, False),
        (4, labels(count=1, replicas=1), 0, {GPU: 4}, True),  # Several models.
        (8, labels(count=2, replicas=4, **{"sharing-strategy": "mps"}), 1, {}, False),
        (48, {}, 0, {GPU: 16}, False),
        ({GPU: "0", SHARED: "1k"}, labels(count=1), 0, {SHARED: 1}, False),
        ({GPU: "6", SHARED: "8"}, labels(count=8, replicas=4), 0, {GPU: 6, SHARED: 2}, False),
        ({GPU: "1", MIG: "7", "nvidia.com/hostdev": "1"}, labels(count=2), 0, {GPU: 1, MIG: 2}, False),
        (2, labels(count=2, product="A100-MIG-3g.20gb"), 0, {GPU: 2}, False),
    ],
)
def test_what_is_asked_for(offered, told, taken, asked, whole):
    target = node(gpus=offered, labels=told)
    found = share(target, Counter({GPU: taken}), hardware.of(target, None))
    assert (Counter(found.resources), found.whole, found.in_use) == (asked, whole, bool(taken))


@pytest.mark.parametrize(
    ("allocatable", "capacity", "told", "code"),
    [
        (8, 8, labels(count=8), None),
        (7, 8, {}, "gpu-count-mismatch"),
        (7, 7, labels(count=8), "gpu-count-mismatch"),
        (32, 32, labels(count=8, replicas=4), None),
        (28, 28, labels(count=8, replicas=4), "gpu-count-mismatch"),
        (0, 1, {}, "gpus-not-allocatable"),
    ],
)
def test_every_gpu_must_be_allocatable(allocatable, capacity, told, code):
    target = node(gpus=capacity, labels=told)
    target["status"]["allocatable"][GPU] = str(allocatable)
    known = hardware.of(target, None)
    finding = judge.shortfall(target, share(target, Counter(), known), known)
    assert (finding and finding.code) == code


def test_the_capacity_that_a_renamed_resource_leaves_is_not_missed():
    target = node(gpus={GPU: "2", SHARED: "8"}, labels=labels(count=2, replicas=4))
    target["status"]["allocatable"][GPU] = "0"
    known = hardware.of(target, None)
    assert judge.shortfall(target, share(target, Counter(), known), known) is None


@pytest.mark.parametrize(
    ("spec", "runtime", "classes", "expected"),
    [
        (None, "containerd", [], None),
        (None, "containerd", ["nvidia"], "nvidia"),
        ({"cdi": {"enabled": True}}, "containerd", ["nvidia"], None),
        ({"operator": {"runtimeClass": "gpu"}}, "containerd", ["nvidia", "gpu"], "gpu"),
        ({"toolkit": {"enabled": True}}, "cri-o", ["nvidia"], None),
        ({"toolkit": {"enabled": False}}, "cri-o", ["nvidia"], "nvidia"),
        ({"cdi": {"enabled": True}, "devicePlugin": {"version": "v0.17.4"}}, "containerd", ["nvidia"], "nvidia"),
        (None, "docker", ["nvidia"], None),
    ],
)
def test_runtime_class(spec, runtime, classes, expected):
    template = pod.Template(
        "", "", (), (), 1, spec and {"spec": spec}, [{"metadata": {"name": name}} for name in classes]
    )
    assert template.runtime_class(node(runtime=f"{runtime}://1")) == expected


@pytest.mark.parametrize(
    ("values", "default", "expected"), [([9], None, None), ([9, -5], None, "-5"), ([9, 5], 9, "5")]
)
def test_our_pods_can_preempt_nothing(values, default, expected):
    classes = [
        {"metadata": {"name": str(value)}, "value": value, "globalDefault": value == default} for value in values
    ]
    assert pod.lowest_priority(classes) == expected


def said(*gpus, end="Test PASSED"):
    return "".join(f"GPU 0: NVIDIA H100 (UUID: GPU-{name})\n" for name in gpus) + f"580.1.2\n{end}"


@pytest.mark.parametrize(
    ("ends", "count", "in_use", "expected"),
    [
        ([(0, said("a")), (0, said("b"))], 2, False, ("passed", 2, [])),
        ([(0, said("a"))], 2, True, ("busy", 1, [])),
        ([(0, said("a")), (0, said("b", end=""))], 2, False, ("failed", 1, ["vectoradd-not-confirmed"])),
        ([(0, said("a")), (139, said("b"))], 2, False, ("failed", 1, ["unexplained-failure"])),
        ([(0, said("a")), (0, said("a"))], 2, False, ("failed", 1, ["gpus-not-isolated"])),
        ([(0, said("a", "b"))], 1, False, ("failed", 0, ["gpus-not-isolated"])),
        ([(0, said("a")), (0, said("a"))], None, False, ("passed", 1, ["gpus-not-reached"])),
        ([(0, said()), (0, said())], 2, False, ("passed", 2, ["gpus-not-identified"])),
    ],
)
def test_distinct_gpus_that_ended_well_and_said_so_are_counted(ends, count, in_use, expected):
    statuses = [
        {"name": f"vectoradd-{index}", "state": {"terminated": {"exitCode": code}}}
        for index, (code, _) in enumerate(ends)
    ]
    logs = {item["name"]: log for item, (_, log) in zip(statuses, ends, strict=True)}
    done = {"metadata": {"name": "p"}, "status": {"containerStatuses": statuses}}
    verdict = judge.finished(done, logs, Share([], True, in_use), Hardware(count), 2)
    assert (verdict.status, verdict.proved, [finding.code for finding in verdict.findings]) == expected
    assert verdict.hardware.driver == "580.1.2"


@pytest.mark.parametrize(
    ("expect", "fits"),
    [
        ({"count": 8, "model": "a100", "driver": "580"}, True),
        ({"model": "A100 SXM4", "driver": "580.65.06"}, True),
        ({"count": 80}, False),
        ({"model": "A10"}, False),
        ({"driver": "580.6"}, False),
        ({"driver": "65"}, False),
    ],
)
def test_expectations(expect, fits):
    known = Hardware(8, ["NVIDIA-A100-SXM4-80GB"], "580.65.06")
    assert (not list(hardware.unexpected(known, expect, final=True))) == fits
    assert [bool(list(hardware.unexpected(Hardware(), expect, final=final))) for final in (False, True)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("old", "severity"),
    [
        (Proof("passed", "580", 2, ("a", "b")), "warning"),
        (Proof("passed", "570", 2, ("a", "b")), "error"),
        (Proof("passed", "580", 2, ("b", "c")), "error"),
        (Proof("unproved"), "error"),
        (None, "warning"),
    ],
)
def test_a_busy_node_goes_by_its_record(old, severity):
    now, verdict = Hardware(2, (), "580", ["GPU-a"]), Verdict("busy", proved=1)
    record = history.next_record(old, verdict, now, in_use=True)
    assert [finding.severity for finding in history.busy(record, verdict, now)] == [severity]
    assert proof.read(record.as_patch()) == record == (old or record)


def test_a_failed_test_wipes_the_record_and_a_bad_image_does_not():
    old, now = Proof("passed", "580", 1, ("a",)), Hardware(1, (), "580")
    assert history.next_record(old, Verdict("failed", faulty=True), now, in_use=False).state == "unproved"
    assert history.next_record(old, Verdict("failed"), now, in_use=False) == old
    assert history.next_record(old, Verdict("passed"), now, in_use=False) == old


def test_gpus_are_counted_as_the_scheduler_counts_them():
    def container(count, **more):
        return {"resources": {"limits": {GPU: str(count), "cpu": "500m"}}, **more}

    spec = {
        "initContainers": [container(1, restartPolicy="Always"), container(4)],
        "containers": [container(1), container(1), {}],
    }
    assert gpus_held({"spec": spec}) == {GPU: 5}
