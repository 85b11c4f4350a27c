from collections import Counter

import pytest

from plugins.module_utils._cluster.requests import gpus_held
from plugins.module_utils._verify import judge, pod
from tests.unit.builders import node

GPU = "nvidia.com/gpu"


@pytest.mark.parametrize(
    ("fields", "taken", "known", "expected"),
    [
        ({"gpus": 8}, 0, 8, pod.Share([GPU] * 8, 8, True)),
        ({"gpus": 8}, 6, None, pod.Share([GPU] * 2, 8, True)),
        ({"gpus": 8}, 8, None, pod.Share([], 8, True)),
        ({"gpus": 48, "labels": {f"{GPU}.replicas": "24"}}, 1, None, pod.Share([GPU], 1, False)),
        ({"gpus": 48}, 0, 2, pod.Share([GPU], 1, False)),
        ({"gpus": {GPU: "0", f"{GPU}.shared": "1k"}}, 0, 1, pod.Share([f"{GPU}.shared"], 1, False)),
        (
            {"gpus": {GPU: "1", "nvidia.com/mig-1g.5gb": "7", "nvidia.com/hostdev": "1"}},
            0,
            2,
            pod.Share([GPU, "nvidia.com/mig-1g.5gb"], 2, False),
        ),
    ],
)
def test_what_is_asked_for(fields, taken, known, expected):
    assert pod.share(node(**fields), Counter({GPU: taken}), known) == expected


@pytest.mark.parametrize(
    ("allocatable", "capacity", "known", "code"),
    [
        (8, 8, 8, None),
        (7, 8, None, "gpu-count-mismatch"),
        (7, 7, 8, "gpu-count-mismatch"),
        (0, 1, 1, "gpus-not-allocatable"),
    ],
)
def test_every_gpu_must_be_allocatable(allocatable, capacity, known, code):
    target = node(gpus=capacity)
    target["status"]["allocatable"][GPU] = str(allocatable)
    finding = judge.shortfall(target, pod.share(target, Counter(), known), known)
    assert (finding and finding.code) == code


@pytest.mark.parametrize(
    ("spec", "classes", "expected"),
    [
        (None, [], None),
        (None, ["nvidia"], "nvidia"),
        ({"cdi": {"enabled": True}}, ["nvidia"], None),
        ({"cdi": {"enabled": False}, "operator": {"runtimeClass": "gpu"}}, ["nvidia", "gpu"], "gpu"),
    ],
)
def test_runtime_class(spec, classes, expected):
    assert pod.runtime_class(spec and {"spec": spec}, [{"metadata": {"name": name}} for name in classes]) == expected


@pytest.mark.parametrize(
    ("ends", "wanted", "status", "proved"),
    [
        ([(0, "Test PASSED")] * 2, 2, "passed", 2),
        ([(0, "Test PASSED")], 2, "busy", 1),
        ([(0, "Test PASSED"), (0, "")], 2, "failed", 1),
        ([(0, "Test PASSED"), (139, "Test PASSED")], 2, "failed", 1),
    ],
)
def test_a_pass_takes_both_completion_and_the_words(ends, wanted, status, proved):
    statuses = [
        {"name": f"vectoradd-{index}", "state": {"terminated": {"exitCode": code}}}
        for index, (code, _) in enumerate(ends)
    ]
    logs = {item["name"]: log for item, (_, log) in zip(statuses, ends, strict=True)}
    verdict = judge.finished(
        {"metadata": {"name": "p"}, "status": {"containerStatuses": statuses}}, pod.Share([], wanted, True), logs
    )
    assert (verdict.status, verdict.proved) == (status, proved)


def test_gpus_are_counted_as_the_scheduler_counts_them():
    def container(count, **more):
        return {"resources": {"limits": {GPU: str(count), "cpu": "500m"}}, **more}

    spec = {
        "initContainers": [container(1, restartPolicy="Always"), container(4)],
        "containers": [container(1), container(1), {}],
    }
    assert gpus_held({"spec": spec}) == {GPU: 5}
