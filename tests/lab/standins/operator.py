"""The work of NFD and of the operator's controller. Each acts only while its pod runs."""

import time
import traceback

from ..kube import Kube
from ..node import Node
from . import discovery, v1_8
from .exporter_monitor import ExporterMonitor
from .operands import daemonsets
from .upgrades import Upgrades

NFD = "feature.node.kubernetes.io/"
DEPLOY = "nvidia.com/gpu.deploy."
COMPONENTS = (
    *("driver", "container-toolkit", "operator-validator", "device-plugin"),
    *("dcgm", "dcgm-exporter", "gpu-feature-discovery", "node-status-exporter"),
)
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"


class Operator:
    def __init__(self):
        self.kube = Kube()
        self.applied, self.plugin_config = {}, ""
        self.monitor = ExporterMonitor(self.kube)

    def reconcile(self):
        pods = self.kube.items("/api/v1/pods")
        running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
        workers = {pod["spec"]["nodeName"] for pod in running if _command(pod) == "nfd-worker"}
        namespace = next((pod["metadata"]["namespace"] for pod in running if _command(pod) == "gpu-operator"), None)
        policy = next(iter(self.kube.items(POLICIES)), None) if namespace else None
        told = {
            name: discovery.labels(name, self.plugin_config, policy["spec"].get("mig", {}).get("strategy"))
            for name in (pod["spec"]["nodeName"] for pod in running if policy and _is_discovery(pod))
        }
        labels = [self._label(node, workers, policy, told) for node in self.kube.items("/api/v1/nodes")]
        if policy:
            self._deploy(policy, namespace, [item for item in labels if item.get("nvidia.com/gpu.present")], pods)

    def _label(self, node, workers, policy, told):
        name, old = node["metadata"]["name"], node["metadata"]["labels"]
        new = old | told.get(name, {})
        if name in workers:
            new |= {f"{NFD}system-os_release.ID": "ubuntu", f"{NFD}system-os_release.VERSION_ID": "24.04"}
            if any(Node(name).path("var/lib/lab/pci").iterdir()):
                new[f"{NFD}pci-10de.present"] = "true"
        if policy and f"{NFD}pci-10de.present" in new:
            new["nvidia.com/gpu.present"] = "true"
            for component in COMPONENTS:
                held = new.get(f"{DEPLOY}operands") == "false"
                new[DEPLOY + component] = None if held else new.get(DEPLOY + component, "true")
            if new[f"{DEPLOY}driver"] and Node(name).path("var/lib/lab/pre-installed").exists():
                new[f"{DEPLOY}driver"] = "pre-installed"
        if changes := {key: value for key, value in new.items() if old.get(key) != value}:
            self.kube.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": changes}})
        return new

    def _deploy(self, policy, namespace, gpu_nodes, pods):
        spec = policy["spec"]
        old = v1_8.is_policy(spec)
        namespace = v1_8.NAMESPACE if old else namespace
        runtime_class = spec["operator"].get("runtimeClass", "nvidia")
        body = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": runtime_class}}
        self._apply("/apis/node.k8s.io/v1/runtimeclasses", {**body, "handler": runtime_class}, policy)
        collection = f"/apis/apps/v1/namespaces/{namespace}/daemonsets"
        wanted = []
        if gpu_nodes:  # As in the real operator, the first GPU node alone decides the driver's OS.
            os_tag = "".join(gpu_nodes[0][f"{NFD}system-os_release.{key}"] for key in ("ID", "VERSION_ID"))
            config = self.plugin_config = self._plugin_config(spec, namespace)
            wanted = list(v1_8.operands(spec, os_tag) if old else daemonsets(spec, os_tag, config))
        for daemonset in wanted:
            self._apply(collection, daemonset, policy)
        self.monitor.reconcile(policy, namespace)
        live = [item for item in self.kube.items(collection) if item["metadata"].get("ownerReferences")]
        for daemonset in live:
            name = daemonset["metadata"]["name"]
            if all(item["metadata"]["name"] != name for item in wanted):
                self.kube.call("DELETE", f"{collection}/{name}")
                self.applied.pop(name, None)
            elif daemonset["spec"]["updateStrategy"]["type"] == "OnDelete":
                Upgrades(self.kube, spec["driver"].get("upgradePolicy", {}), daemonset, pods).run()
        # As in the real operator, "ready" holds with no GPU node, and for a DaemonSet that wants no pod.
        state = "notReady" if any(item["status"].get("numberUnavailable") for item in live) else "ready"
        if policy.get("status", {}).get("state") != state:
            status = {"status": {"state": state, "namespace": None if old else namespace}}
            self.kube.patch(f"{POLICIES}/{policy['metadata']['name']}/status", status)

    def _plugin_config(self, spec, namespace):
        config = spec["devicePlugin"].get("config", {})
        if not config.get("name"):
            return ""
        found = self.kube.get(f"/api/v1/namespaces/{namespace}/configmaps/{config['name']}") or {}
        return found.get("data", {}).get(config.get("default"), "")

    def _apply(self, collection, body, policy):
        owner = {key: policy[key] for key in ("apiVersion", "kind")} | {"controller": True}
        body["metadata"]["ownerReferences"] = [owner | {key: policy["metadata"][key] for key in ("name", "uid")}]
        if self.applied.get(body["metadata"]["name"]) != body:
            self.kube.apply(collection, body)
            self.applied[body["metadata"]["name"]] = body


def _is_discovery(pod):
    return pod["metadata"].get("labels", {}).get("app") == "gpu-feature-discovery"


def _command(pod):
    return pod["spec"]["containers"][0].get("command", [None])[0]


if __name__ == "__main__":
    operator = Operator()
    while True:
        try:
            operator.reconcile()
        except (RuntimeError, KeyError):  # Objects come and go under it; the next round starts afresh.
            traceback.print_exc()
        time.sleep(0.3)
