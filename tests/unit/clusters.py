"""A cluster on which everything is ready, for tests to break. A pod is found by the name of a container in it."""

from datetime import UTC, datetime

from plugins.module_utils._diagnosis import chain, own_pod, verdict
from plugins.module_utils._diagnosis.snapshot import Snapshot
from plugins.module_utils._release.operands import CHAIN
from tests.unit.builders import NFD_GPU, daemonset, machine, node

NOW = 1_800_000_000
DRIVER, TOOLKIT, PLUGIN = "nvidia-driver-ctr", "nvidia-container-toolkit-ctr", "nvidia-device-plugin"
EXPORTER = "nvidia-dcgm-exporter"
NO_HANDLER = 'failed to get sandbox runtime: no runtime for "nvidia" is configured'
_MAIN = (DRIVER, TOOLKIT, "validator", PLUGIN, "gpu-feature-discovery", EXPORTER)
_INIT = {
    "k8s-driver-manager": DRIVER,
    "driver-validation": TOOLKIT,
    "toolkit-validation": "validator",
    "cuda-validation": "validator",
    "config-manager-init": PLUGIN,
}


def at(seconds):
    return datetime.fromtimestamp(NOW + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def named(name, namespace="gpu-operator", labels=None, annotations=None, **rest):
    metadata = {"name": name, "namespace": namespace, "uid": name, "labels": labels, "annotations": annotations}
    return {"metadata": metadata, "spec": {}, "status": {}, **rest}


class Cluster:
    """Changes go to the node `on`, which is the first. Without `operator`, it has a standalone device plugin."""

    def __init__(self, *names, operator=True):
        names = names or ("gpu-1",)
        labels = {**NFD_GPU, "nvidia.com/gpu.present": "true", **{item.label: "true" for item in CHAIN}}
        self.nodes = {name: node(name, labels, gpus=2) for name in names}
        self.spec = {"driver": {"upgradePolicy": {"autoUpgrade": True}}}
        self.policy = named("cluster-policy", spec=self.spec, status={"state": "ready"})
        self.pods, self.events, self.daemonsets, self.logs, self.stale, self.hosts = [], [], {}, {}, {}, {}
        self.more, self.options, self._pods = {"ClusterPolicy": [self.policy] if operator else []}, {}, {}
        for operand, container in zip(CHAIN, _MAIN, strict=True):
            if operator:
                self.add_daemonset(container, nodeSelector={operand.label: "true"})
        if not operator:
            self.add_daemonset(PLUGIN)

    @property
    def node(self):
        return self.nodes[self.on]

    def add_daemonset(self, container, command=None, **spec):
        spec["containers"] = [{"name": container, "image": f"nvcr.io/{container}:1", "command": command}]
        self.daemonsets[container] = daemonset(container, **spec)
        for name in reversed(self.nodes):
            self.on = name
            self.add_pod(container, **spec)
        return self

    def add_nfd(self):
        return self.add_daemonset("worker", ["nfd-worker"])

    def add_pod(self, container, gpus=None, **spec):
        limits = {"nvidia.com/gpu": str(gpus)} if isinstance(gpus, int) else gpus
        main = {"name": container, "image": "image:1", "resources": {"limits": limits}}
        pod = named(f"{container}-{self.on}", spec={"nodeName": self.on, "containers": [main], **spec})
        pod["metadata"]["ownerReferences"] = [{"uid": container}]
        self.pods.append(pod)
        self._pods[container, self.on] = pod
        return self.run(container, seconds=60, ready=True)

    def pod(self, container):
        return self._pods[_INIT.get(container, container), self.on]

    def set(self, container, state, log="", *, seconds=60, ready=False, **status):
        pod = self.pod(container)
        entry = {"name": container, "image": "nvcr.io/x:1", "state": state, "ready": ready, **status}
        pod["status"] = {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": at(-seconds)}],
            "initContainerStatuses" if container in _INIT else "containerStatuses": [entry],
        }
        self.logs[pod["metadata"]["uid"], False] = log
        return self

    def run(self, container, log="", *, seconds=60, ready=False, restarts=0, lasted=30, previous=""):
        ended = {"exitCode": 1, "reason": "Error", "startedAt": at(-seconds - lasted), "finishedAt": at(-seconds)}
        self.logs[self.pod(container)["metadata"]["uid"], True] = previous
        last, state = {"terminated": ended} if restarts else {}, {"running": {"startedAt": at(-seconds)}}
        return self.set(container, state, log, seconds=seconds, ready=ready, restartCount=restarts, lastState=last)

    def crash(self, container, log="", restarts=4, **end):
        last = {"terminated": {"exitCode": 1, "reason": "Error", "startedAt": at(-10), "finishedAt": at(-5), **end}}
        state = {"waiting": {"reason": "CrashLoopBackOff"}}
        return self.set(container, state, log, restartCount=restarts, lastState=last)

    def fail_to_start(self, container, said):
        message = "failed to create containerd task: " + "failed to create shim task: OCI runtime create failed: " * 8
        start = "1970-01-01T00:00:00Z"
        return self.crash(container, reason="StartError", exitCode=128, startedAt=start, message=message + said)

    def wait(self, container, reason, message=""):
        return self.set(container, {"waiting": {"reason": reason, "message": message}})

    def reject(self, container, message):
        self.pod(container)["status"] = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}
        return self

    def event(self, about, reason, message, ago=0):
        uid = (self.pod(about) if isinstance(about, str) else about)["metadata"]["uid"]
        self.events.append(
            named("e", involvedObject={"uid": uid}, reason=reason, message=message, lastTimestamp=at(-ago))
        )
        return self

    def no_sandbox(self, container, message, ago=0):
        return self.wait(container, "PodInitializing").event(container, "FailedCreatePodSandBox", message, ago)

    def drop(self, container):
        self.pods.remove(self.pod(container))
        return self

    def roll(self, container):
        item = self.daemonsets[container]
        item["metadata"]["annotations"] = {"deprecated.daemonset.template.generation": "2"}
        item["status"]["desiredNumberScheduled"] = len(self.nodes)
        return item

    def label(self, labels, *, only=False):
        self.node["metadata"]["labels"] = {**({} if only else self.node["metadata"]["labels"]), **labels}
        return self

    def unlabel(self, labels=None):
        return self.label(labels or {}, only=True).offer({}, {})

    def offer(self, allocatable, capacity=None):
        for field, amount in (
            ("allocatable", allocatable),
            ("capacity", allocatable if capacity is None else capacity),
        ):
            self.node["status"][field] = {"nvidia.com/gpu": str(amount)} if isinstance(amount, int) else amount
        return self

    def taint(self, key):
        self.node["spec"]["taints"] = [{"key": key, "effect": "NoSchedule"}]
        return self

    def configure(self, **sections):
        self.spec.update(sections)
        return self

    def host(self, driver="host", **runtime):
        self.hosts[self.on] = facts = machine(self.on, driver).facts
        vars(facts.runtime).update(runtime)
        return self

    def has(self, **kinds):
        self.more.update(kinds)
        return self

    def snapshot(self):
        objects = {"Node": list(self.nodes.values()), "DaemonSet": list(self.daemonsets.values()), "Pod": self.pods}

        def log(pod, status):
            return self.logs[pod["metadata"]["uid"], bool(status.get("previous"))]

        return Snapshot(
            {**objects, "Event": self.events, **self.more}, log, self.stale, hosts=self.hosts, now=NOW, **self.options
        )

    def standing(self, name="gpu-1"):
        return chain.standing(self.snapshot(), name)

    def fatal(self, name="gpu-1"):
        """The code that ends a wait now."""
        standing = self.standing(name)
        assert standing.waiting
        return standing.cause.code if standing.cause and not standing.patience else None

    def findings(self):
        """About the pod `app`, if there is one."""
        mine = self._pods.get(("app", self.on))
        return own_pod.explain(self.snapshot(), mine) if mine else verdict.diagnose(self.snapshot())

    def codes(self):
        return [finding.code for finding in self.findings()]
