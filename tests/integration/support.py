"""Looks at the lab that tests compare before and after a run, and things to put in it."""

import contextlib
import json
import re
from pathlib import Path

from tests.lab import fleet
from tests.lab.ansible import playbook
from tests.lab.images import PAUSE
from tests.lab.kube import Kube
from tests.lab.paths import PROXY
from tests.lab.processes import run, until

BEHIND_PROXY = {"gpu_proxy": {"http": PROXY}}
CONFIG = "/etc/containerd/config.toml"


def codes(result):
    return [finding["code"] for finding in result["findings"]]


def revisions(namespace="gpu-operator"):
    return len(Kube().items(f"/api/v1/namespaces/{namespace}/secrets?labelSelector=owner%3Dhelm"))


def release_values(name="gpu-operator", namespace="gpu-operator"):
    return json.loads(run("helm", "get", "values", name, "-n", namespace, "-o", "json"))


def policy():
    return Kube().get("/apis/nvidia.com/v1/clusterpolicies/cluster-policy")["spec"]


def containers(*nodes):
    """Every container on these nodes. A restarted one has a new ID."""
    return {
        (pod["metadata"]["name"], status["name"], status.get("containerID"))
        for pod in Kube().items("/api/v1/pods")
        if pod["spec"].get("nodeName") in [node.name for node in nodes]
        for status in pod["status"].get("containerStatuses", [])
    }


def host_state(node):
    """containerd's process, and everything under /etc."""
    files = {str(path): path.read_bytes() for path in Path(node.path("etc")).rglob("*") if path.is_file()}
    return None if fleet.is_up() else node.sh("systemctl show --property=MainPID containerd"), files


def cluster_state():
    """The objects that a run could change. Of nodes, the status is left out."""
    kube = Kube()
    kinds = ["/api/v1/namespaces", "/api/v1/secrets", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"]
    return (
        [
            (item["metadata"]["name"], item["metadata"]["resourceVersion"])
            for kind in kinds
            for item in kube.items(kind)
        ],
        [(item["metadata"]["uid"], item["spec"]) for item in kube.items("/apis/apps/v1/daemonsets")],
        [(item["metadata"]["labels"], item["spec"]) for item in kube.items("/api/v1/nodes")],
    )


def verify_pods():
    return Kube().items("/api/v1/pods?labelSelector=app.kubernetes.io/name%3Dgpu-verify")


def start_gpu_job(node, gpus=1, name="training"):
    container = {"name": "main", "image": PAUSE, "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    spec = {"nodeName": node.name, "terminationGracePeriodSeconds": 1, "containers": [container]}
    kube = Kube()
    kube.call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": name}, "spec": spec})
    until("the job to run", lambda: kube.get(f"/api/v1/namespaces/default/pods/{name}")["status"]["phase"] == "Running")


def end_gpu_job(name="training"):
    run("kubectl", "delete", "pod", name, "--ignore-not-found")


def apply(*items):
    run("kubectl", "apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def define(api_version, *kinds, scope="Namespaced"):
    """Kinds of another project, with any fields."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for kind in kinds:
        plural = re.sub("(?<=s)$", "e", re.sub("y$", "ie", kind.lower())) + "s"
        versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
        spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
        apply(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": spec,
            }
        )
        run("kubectl", "wait", "--for=condition=Established", f"crd/{plural}.{group}")


def workload(name, image, kind="DaemonSet", container=None, pod=None, **metadata):
    spec = {
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": "main", "image": image, **(container or {})}],
        **(pod or {}),
    }
    if kind != "Pod":
        spec = {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
        }
    return {
        "apiVersion": "v1" if kind == "Pod" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def diagnose(*flags, **variables):
    """The run, and its errors as (node, code)."""
    done = playbook("gpuops.bringup.diagnose", *flags, **variables)
    assert done.changed == 0
    findings = done.result("gpu_diagnosis_info")["findings"]
    return done, [(item["node"], item["code"]) for item in findings if item["severity"] == "error"]


def await_diagnosis(expected, **variables):
    """A fault takes a moment to show."""
    seen = []

    def shows():
        seen[:] = diagnose(**variables)
        return seen[1] == expected

    with contextlib.suppress(TimeoutError):
        until("the diagnosis", shows, seconds=60)
    assert seen[1] == expected, seen[0]
    assert seen[0].code == (2 if expected else 0)
    return seen[0]


def restore_command(finding):
    return finding["fix"].partition(": ")[2]
