"""What ends a wait, and what must not."""

import math

import pytest

from plugins.module_utils._diagnosis import bundle, chain
from tests.unit.clusters import DRIVER, NO_HANDLER, TOOLKIT, Cluster, at

NO_PACKAGES = "Temporary failure resolving 'archive.ubuntu.com'"


@pytest.fixture
def cluster():
    return Cluster()


def test_ready_takes_allocatable_gpus_whatever_the_policy_says(cluster):
    assert not cluster.standing().waiting
    cluster.node["status"]["allocatable"] = {}
    assert cluster.standing().waiting == "the kubelet to advertise the GPUs"


@pytest.mark.parametrize(
    ("container", "log", "restarts", "code"),
    [
        (DRIVER, "it was not signed by a key that is trusted", 0, "driver-secure-boot"),
        (DRIVER, NO_PACKAGES, 0, None),
        (DRIVER, NO_PACKAGES, 1, "driver-no-package-access"),
        (TOOLKIT, "unable to dial: connect: no such file or directory", 1, "runtime-wrong-socket"),
        ("nvidia-device-plugin", "unable to load config", 0, "plugin-config-invalid"),
        ("cuda-validation", "(error code system not yet initialized)!", 1, None),
        ("nvidia-dcgm-exporter", "panic: no such thing", 3, None),
        ("nvidia-dcgm-exporter", "panic: no such thing", 4, "unexplained-failure"),
    ],
)
def test_a_crash_ends_the_wait_once_it_lasts(cluster, container, log, restarts, code):
    assert cluster.crash(container, log, restarts).fatal() == code


@pytest.mark.parametrize("end", [{"startedAt": at(-86400)}, {"reason": "Unknown", "exitCode": 255}])
def test_old_restarts_and_reboots_are_no_crash_loop(cluster, end):
    assert cluster.crash("nvidia-dcgm-exporter", "leader election lost", 9, **end).fatal() is None


def test_a_driver_that_compiles_is_progress_whatever_waits_behind_it(cluster):
    cluster.run(DRIVER, NO_PACKAGES, seconds=600, restarts=3, lasted=20).no_sandbox("toolkit-validation", NO_HANDLER)
    cluster.event(DRIVER, "Unhealthy", "Startup probe failed: it couldn't communicate with the NVIDIA driver")
    standing = cluster.standing()
    assert (standing.waiting, standing.cause) == ("the driver (nvidia-driver-ctr is running)", None)
    assert cluster.codes() == ["node-in-progress"]


@pytest.mark.parametrize(
    ("enabled", "toolkit_seconds", "code"),
    [(True, 60, None), (True, 600, "runtime-not-configured"), (False, 60, "runtime-not-configured")],
)
def test_a_missing_handler_is_fatal_only_if_nothing_will_add_it(cluster, enabled, toolkit_seconds, code):
    cluster.spec["toolkit"] = {"enabled": enabled}
    cluster.run(TOOLKIT, seconds=toolkit_seconds, ready=True).no_sandbox("toolkit-validation", NO_HANDLER)
    assert cluster.fatal() == code


@pytest.mark.parametrize(("toolkit_seconds", "code"), [(20, None), (600, "runtime-not-injecting")])
def test_a_toolkit_gets_time_to_finish(cluster, toolkit_seconds, code):
    cluster.run(TOOLKIT, seconds=toolkit_seconds, ready=True)
    assert cluster.crash("toolkit-validation", '"nvidia-smi": executable file not found').fatal() == code


@pytest.mark.parametrize(
    ("ready", "seconds", "code"), [(False, 600, None), (True, 5, None), (True, 600, "dcgm-unreachable")]
)
def test_the_exporter_may_crash_until_its_host_engine_is_up(cluster, ready, seconds, code):
    cluster.add_pod("nvidia-dcgm-ctr", nodeSelector={"nvidia.com/gpu.deploy.dcgm": "true"})
    cluster.run("nvidia-dcgm-ctr", seconds=seconds, ready=ready)
    assert cluster.crash("nvidia-dcgm-exporter", "Error connecting to nv-hostengine").fatal() == code


@pytest.mark.parametrize(("most", "code"), [(1, "plugin-config-invalid"), (2, None)])
def test_a_rollout_that_broke_on_another_node_will_not_reach_this_one(most, code):
    cluster = Cluster("gpu-1", "gpu-2").crash("nvidia-device-plugin", "unable to load config")
    cluster.pod("nvidia-device-plugin")["metadata"]["labels"] = {"pod-template-generation": "2"}
    cluster.roll("nvidia-device-plugin")["spec"]["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": most}}
    assert cluster.fatal("gpu-2") == code


@pytest.mark.parametrize(
    ("container", "message", "code", "patience"),
    [
        (TOOLKIT, "dial tcp: lookup nvcr.io: no such host", "image-pull-failed", 0),
        (TOOLKIT, "unexpected EOF", "image-pull-failed", math.inf),
        (DRIVER, "nvcr.io/nvidia/driver:580-debian13: not found", "driver-image-missing", 0),
    ],
)
def test_pulls(cluster, container, message, code, patience):
    cluster.wait(container, "ErrImagePull", message)
    assert (cluster.standing().cause.code, cluster.standing().patience) == (code, patience)


def test_a_taint_that_keeps_operands_off(cluster):
    cluster.pods.clear()
    assert cluster.fatal() is None
    cluster.node["spec"]["taints"] = [{"key": "team", "effect": "NoSchedule"}]
    assert cluster.fatal() == "node-taint-not-tolerated"


def test_old_pods_neither_pass_nor_fail_for_the_new_ones(cluster):
    cluster.stale["nvidia-device-plugin"] = 1
    assert cluster.standing().waiting == "the operator to update the device plugin"
    cluster.crash(DRIVER, NO_PACKAGES).roll(DRIVER)
    assert (cluster.fatal(), cluster.standing().waiting) == (None, "the driver to be replaced")


def test_a_host_driver_needs_no_driver_pod(cluster):
    cluster.drop(DRIVER)
    cluster.node["metadata"]["labels"]["nvidia.com/gpu.deploy.driver"] = "pre-installed"
    assert not cluster.standing().waiting


@pytest.mark.parametrize(
    ("recording", "name", "code"),
    [
        ("ready", "gpu-1", None),
        ("ready-but-tainted-node", "gpu-1", None),
        ("ready-but-tainted-node", "gpu-2", "node-taint-not-tolerated"),
        ("images-unreachable", "gpu-1", "image-pull-failed"),
        ("toolkit-validation-fails", "gpu-1", "runtime-not-injecting"),
        ("device-plugin-crashes", "gpu-1", "plugin-config-invalid"),
    ],
)
def test_recordings_of_nvidias_real_controller(shared, recording, name, code):
    standing = chain.standing(bundle.load(shared / "recordings/operator" / recording), name)
    assert (standing.cause and standing.cause.code, standing.patience, bool(standing.waiting)) == (code, 0, bool(code))
