import json
import math

import pytest

from plugins.module_utils._cluster.objects import name_of
from plugins.module_utils._diagnosis import chain
from plugins.module_utils._diagnosis.snapshot import Snapshot
from plugins.module_utils._release.operands import CHAIN
from tests.unit.builders import NFD_GPU, daemonset, node

NO_HANDLER = 'failed to get sandbox runtime: no runtime for "nvidia" is configured'


class Cluster:
    """One node on which everything is ready, for tests to break."""

    def __init__(self):
        self.node = node(
            labels={**NFD_GPU, "nvidia.com/gpu.present": "true", **{item.label: "true" for item in CHAIN}}, gpus=2
        )
        self.spec, self.events, self.logs, self.stale = {"driver": {"upgradePolicy": {"autoUpgrade": True}}}, [], {}, {}
        self.daemonsets = {item.key: daemonset(item.key, nodeSelector={item.label: "true"}) for item in CHAIN}
        self.pods = {
            key: {
                "metadata": {"name": key, "uid": f"pod-{key}", "ownerReferences": [{"uid": key}]},
                "spec": {"nodeName": "gpu-1", "containers": [{"name": "main"}]},
                "status": {"conditions": [{"type": "Ready", "status": "True"}]},
            }
            for key in self.daemonsets
        }

    def set(self, key, container="main", log="", restarts=0, **status):
        entry = {"name": container, "image": "nvcr.io/x:1", "restartCount": restarts, **status}
        self.pods[key]["status"], self.logs[key] = {"containerStatuses": [entry]}, log

    def crash(self, key, container, log, restarts=1, reason="Error"):
        last = {"terminated": {"exitCode": 1, "reason": reason}}
        self.set(key, container, log, restarts, state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState=last)

    def lacks_handler(self, key):
        self.set(key, state={"waiting": {"reason": "PodInitializing"}})
        self.events.append(
            {
                "metadata": {},
                "involvedObject": {"uid": f"pod-{key}"},
                "reason": "FailedCreatePodSandBox",
                "message": NO_HANDLER,
            }
        )

    def standing(self):
        policy = {"metadata": {"name": "cluster-policy"}, "spec": self.spec, "status": {"state": "ready"}}
        objects = {"Node": [self.node], "ClusterPolicy": [policy], "Event": self.events}
        objects |= {"DaemonSet": list(self.daemonsets.values()), "Pod": list(self.pods.values())}
        return chain.standing(Snapshot(objects, lambda pod, _: self.logs[name_of(pod)], self.stale), "gpu-1")

    def fatal(self):
        standing = self.standing()
        assert standing.waiting
        return standing.cause.code if standing.cause and not standing.patience else None


@pytest.fixture
def cluster():
    return Cluster()


def test_ready_takes_allocatable_gpus_whatever_the_policy_says(cluster):
    assert not cluster.standing().waiting
    cluster.node["status"]["allocatable"] = {}
    assert cluster.standing().waiting == "the kubelet to advertise the GPUs"


@pytest.mark.parametrize(
    ("key", "container", "log", "code"),
    [
        (
            "driver",
            "nvidia-driver-ctr",
            "it was not signed by a key that is trusted by the kernel.\nERROR: Unable to load",
            "driver-secure-boot",
        ),
        (
            "driver",
            "nvidia-driver-ctr",
            "Temporary failure resolving 'x'\nCould not resolve Linux kernel version",
            "driver-no-package-access",
        ),
        ("driver", "nvidia-driver-ctr", "Could not resolve Linux kernel version", "driver-kernel-headers"),
        ("driver", "nvidia-driver-ctr", "Unable to determine if Secure Boot is enabled: No such file", None),
        (
            "toolkit",
            "nvidia-container-toolkit-ctr",
            "unable to dial: dial unix x.sock: connect: no such file or directory",
            "runtime-wrong-socket",
        ),
        (
            "devicePlugin",
            "nvidia-device-plugin",
            "unable to load config: number of replicas must be >= 2",
            "plugin-config-invalid",
        ),
        (
            "devicePlugin",
            "nvidia-device-plugin",
            "nvml error: driver/library version mismatch: unknown",
            "driver-library-mismatch",
        ),
        ("validator", "cuda-validation", "(error code system not yet initialized)!", None),
    ],
)
def test_causes_in_logs(cluster, key, container, log, code):
    cluster.crash(key, container, log)
    assert cluster.fatal() == code


def test_a_driver_that_compiles_is_progress_whatever_waits_behind_it(cluster):
    crashed_once = {"terminated": {"exitCode": 1}}
    cluster.set(
        "driver", "nvidia-driver-ctr", "Temporary failure resolving", 3, state={"running": {}}, lastState=crashed_once
    )
    cluster.lacks_handler("validator")
    standing = cluster.standing()
    assert (standing.waiting, standing.cause) == ("the driver (nvidia-driver-ctr is running)", None)


def test_a_missing_handler_is_fatal_only_if_nothing_will_add_it(cluster):
    cluster.lacks_handler("validator")
    assert cluster.fatal() is None
    cluster.spec["toolkit"] = {"enabled": False}
    assert cluster.fatal() == "runtime-not-configured"


def test_an_unknown_failure_is_quoted_once_it_lasts(cluster):
    log = "starting\npanic: no such thing\n  at a\n  at b\n  at c\n  at d"
    cluster.crash("dcgmExporter", "main", log, restarts=1)
    assert cluster.fatal() is None
    cluster.crash("dcgmExporter", "main", log, restarts=4, reason="OOMKilled")
    cause = cluster.standing().cause
    assert (cluster.fatal(), cause.evidence) == (
        "unexplained-failure",
        ["pod dcgmExporter, main: panic: no such thing"],
    )
    assert "OOMKilled" in cause.summary


@pytest.mark.parametrize(
    ("container", "message", "code", "patience"),
    [
        ("main", "dial tcp: lookup nvcr.io: no such host", "image-pull-failed", 0),
        ("main", "unexpected EOF", "image-pull-failed", math.inf),
        ("nvidia-driver-ctr", "nvcr.io/nvidia/driver:580-debian13: not found", "driver-image-missing", 0),
    ],
)
def test_pulls(cluster, container, message, code, patience):
    cluster.set("driver", container, state={"waiting": {"reason": "ErrImagePull", "message": message}})
    assert (cluster.standing().cause.code, cluster.standing().patience) == (code, patience)


def test_a_taint_that_keeps_operands_off(cluster):
    cluster.pods.clear()
    assert cluster.fatal() is None
    cluster.node["spec"]["taints"] = [{"key": "team", "effect": "NoSchedule"}]
    assert cluster.fatal() == "node-taint-not-tolerated"


def test_old_pods_neither_pass_nor_fail_for_the_new_ones(cluster):
    cluster.stale["devicePlugin"] = 1
    assert cluster.standing().waiting == "the operator to update the device plugin"
    cluster.crash("driver", "nvidia-driver-ctr", "Temporary failure resolving")
    cluster.daemonsets["driver"]["metadata"]["annotations"] = {"deprecated.daemonset.template.generation": "2"}
    cluster.daemonsets["driver"]["status"].update(desiredNumberScheduled=1)
    assert (cluster.fatal(), cluster.standing().waiting) == (None, "the driver to be replaced")


def test_a_host_driver_needs_no_driver_pod(cluster):
    del cluster.pods["driver"]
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
    folder, objects = shared / "recordings/operator" / recording, {}
    for item in json.loads((folder / "objects.json").read_text())["items"]:
        objects.setdefault(item["kind"], []).append(item)

    def log(pod, status):
        return "".join(file.read_text() for file in folder.glob(f"logs/*/{name_of(pod)}/{status['name']}.log"))

    standing = chain.standing(Snapshot(objects, log), name)
    assert (standing.cause and standing.cause.code, standing.patience, bool(standing.waiting)) == (code, 0, bool(code))
