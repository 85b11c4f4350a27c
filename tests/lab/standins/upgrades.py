"""The operator's upgrade controller: its states, its skip label, its cordons and its eviction of GPU pods."""

import math

STATE = "nvidia.com/gpu-driver-upgrade-state"
SKIP = "nvidia.com/gpu-driver-upgrade.skip"
WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
HASH = "controller-revision-hash"
AT_REST = (None, "upgrade-done", "upgrade-required")


class Upgrades:
    """One round, in which each node takes at most one step."""

    def __init__(self, kube, policy, daemonset, pods):
        self.kube, self.policy, self.pods = kube, policy, pods
        self.drivers = {pod["spec"].get("nodeName"): pod for pod in pods if _owned(pod, daemonset)}
        self.complete = len(self.drivers) == daemonset["status"].get("desiredNumberScheduled")
        revisions = kube.items(f"/apis/apps/v1/namespaces/{daemonset['metadata']['namespace']}/controllerrevisions")
        own = [item for item in revisions if _owned(item, daemonset)]
        self.newest = own and max(own, key=lambda item: item["revision"])["metadata"]["labels"][HASH]
        self.nodes = [node for node in kube.items("/api/v1/nodes") if node["metadata"]["name"] in self.drivers]
        self.slots = self._slots()

    def run(self):
        if not (self.policy.get("autoUpgrade") and self.complete and self.newest):
            return
        for node in self.nodes:
            name = node["metadata"]["name"]
            state, change = self._step(node, self.drivers[name]) or (None, None)
            if state:
                metadata = {**change.pop("metadata", {}), "labels": {STATE: state}}
                self.kube.patch(f"/api/v1/nodes/{name}", {**change, "metadata": metadata})

    def _slots(self):
        limit = str(self.policy.get("maxUnavailable", "25%"))
        most = math.ceil(int(limit[:-1]) * len(self.nodes) / 100) if limit.endswith("%") else int(limit)
        busy = sum(_state(node) not in AT_REST for node in self.nodes)
        out = sum(_cordoned(node) or not _ready(node) or _state(node) == "cordon-required" for node in self.nodes)
        parallel = self.policy.get("maxParallelUpgrades", 1)
        return min(parallel - busy if parallel else len(self.nodes), most - out)

    def _step(self, node, driver):
        """The next state, and what else changes on the node."""
        current, result = driver["metadata"]["labels"][HASH] == self.newest, None
        match _state(node):
            case None | "upgrade-done" if not current:
                result = "upgrade-required", _note("true") if _cordoned(node) else {}
            case None:
                result = "upgrade-done", {}
            # Only here does the label count. A cordoned node needs no slot, and a current pod is no excuse.
            case "upgrade-required" if node["metadata"]["labels"].get(SKIP) != "true":
                if self.slots > 0 or _cordoned(node):
                    self.slots -= 1
                    result = "cordon-required", {}
            case "cordon-required":
                result = "wait-for-jobs-required", {"spec": {"unschedulable": True}}
            case "wait-for-jobs-required":
                result = "pod-deletion-required", {}
            case "pod-deletion-required":
                result = self._evict(node), {}
            case "pod-restart-required":
                result = self._restart(driver, current), {}
            case "validation-required" if any(_validates(pod) for pod in self._pods_on(node)):
                result = _finished(node)
            case "upgrade-failed" if current and _ready(driver):
                result = _finished(node)
            case "uncordon-required":
                result = "upgrade-done", {"spec": {"unschedulable": None}}
        return result

    def _evict(self, node):
        users = [pod for pod in self._pods_on(node) if _uses_gpu(pod)]
        forced = self.policy.get("podDeletion", {}).get("force")
        if not forced and not all(pod["metadata"].get("ownerReferences") for pod in users):
            return "upgrade-failed"
        for pod in users:
            self._delete(pod)
        return None if users else "pod-restart-required"

    def _restart(self, driver, current):
        if not current:
            return self._delete(driver)
        if _ready(driver):
            return "validation-required"
        failing = any(item["restartCount"] > 10 for item in driver["status"].get("containerStatuses", []))
        return "upgrade-failed" if failing else None

    def _delete(self, pod):
        metadata = pod["metadata"]
        if not metadata.get("deletionTimestamp"):
            self.kube.call("DELETE", f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}")

    def _pods_on(self, node):
        return [pod for pod in self.pods if pod["spec"].get("nodeName") == node["metadata"]["name"]]


def _finished(node):
    stays = WAS_CORDONED in node["metadata"].get("annotations", {})
    return ("upgrade-done", _note(None)) if stays else ("uncordon-required", {})


def _note(value):
    return {"metadata": {"annotations": {WAS_CORDONED: value}}}


def _state(node):
    return node["metadata"]["labels"].get(STATE)


def _cordoned(node):
    return node["spec"].get("unschedulable", False)


def _ready(item):
    return any(entry["type"] == "Ready" and entry["status"] == "True" for entry in item["status"].get("conditions", []))


def _owned(item, owner):
    return any(entry["uid"] == owner["metadata"]["uid"] for entry in item["metadata"].get("ownerReferences", []))


def _validates(pod):
    return pod["metadata"].get("labels", {}).get("app") == "nvidia-operator-validator" and _ready(pod)


def _uses_gpu(pod):
    limits = [name for item in pod["spec"]["containers"] for name in item["resources"].get("limits", {})]
    return pod["status"]["phase"] in ("Running", "Pending") and any(name.startswith("nvidia.com/") for name in limits)
