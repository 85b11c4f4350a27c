from collections import Counter

import pytest

from plugins.module_utils._cluster import hardware
from plugins.module_utils._cluster.hardware import Hardware
from plugins.module_utils._cluster.hosts import Host
from plugins.module_utils._cluster.requests import gpus_held
from plugins.module_utils._findings import StopError
from plugins.module_utils._options import VERIFY_IMAGE
from plugins.module_utils._release.mirror import Mirror
from plugins.module_utils._verify import judge, pod
from plugins.module_utils._verify.settings import OwnTest, Settings, for_node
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
        ({GPU: "1", MIG: "7", "nvidia.com/hostdev": "1"}, labels(count=2), 0, {GPU: 1, MIG: 7}, False),
        (2, labels(count=2, product="A100-MIG-3g.20gb"), 0, {GPU: 2}, False),
    ],
)
def test_what_is_asked_for(offered, told, taken, asked, whole):
    target = node(gpus=offered, labels=told)
    found = share(target, Counter({GPU: taken}), hardware.of(target, None))
    assert (Counter(found.resources), found.whole, found.in_use) == (asked, whole, bool(taken))


@pytest.mark.parametrize(("replicas", "taken", "widest"), [(4, 0, 32), (4, 3, 29), (48, 0, 8)])
def test_every_free_slice_is_asked_for_if_one_pod_can_hold_them(replicas, taken, widest):
    target = node(gpus=8 * replicas, labels=labels(count=8, replicas=replicas))
    first, second = (
        share(target, Counter({GPU: taken}), hardware.of(target, None), every_slice=every) for every in (False, True)
    )
    assert (first.can_widen, len(second.resources), second.can_widen) == (widest > 8, widest, False)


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
        ([(0, said("a")), (0, said("a"))], None, False, ("failed", 1, ["gpus-not-reached"])),
        ([(0, said()), (0, said())], 2, False, ("failed", 2, ["gpus-not-identified"])),
        (
            [(0, said("a", end="nvidia-smi -q -x ended with 255\nTest PASSED"))],
            1,
            False,
            ("failed", 1, ["gpu-health-unknown"]),
        ),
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


def test_a_test_of_ones_own_runs_once_on_each_device_of_packed_slices():
    template = pod.Template("", "cuda-sample", (), (), 1, None)
    containers = pod.slice_tests(template, OwnTest("nccl", None, None, 1), [(GPU, device) for device in "aabb"])
    assert [item["image"] for item in containers] == ["nccl", "cuda-sample", "nccl"]


def test_each_setting_of_a_host_beats_the_option():
    options = {"image": "a", "command": ["a"], "image_pull_secrets": ["a"], "timeout": 1, "uncordon": True}
    options |= {"test": {"image": "a"}, "expect": None}
    own = {"image": "", "command": [], "image_pull_secrets": ["b"], "timeout": 2, "uncordon": False, "test": {}}
    assert for_node(options, Host("h", verify=own), Mirror()) == Settings(VERIFY_IMAGE, (), ["b"], 2)
    expected = Settings("a", ["a"], ["a"], 1, OwnTest("a", None, None, 1800), None, True)
    assert for_node(options, Host("h"), Mirror()) == expected
    with pytest.raises(StopError, match="gpu_verify_test of h is not valid"):
        for_node(options, Host("h", verify={"test": {"imgae": "a"}}), Mirror())


def test_gpus_are_counted_as_the_scheduler_counts_them():
    def container(count, **more):
        return {"resources": {"limits": {GPU: str(count), "cpu": "500m"}}, **more}

    spec = {
        "initContainers": [container(1, restartPolicy="Always"), container(4)],
        "containers": [container(1), container(1), {}],
    }
    assert gpus_held({"spec": spec}) == {GPU: 5}
