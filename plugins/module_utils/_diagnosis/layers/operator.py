"""The operator itself, NFD, and the labels by which they steer."""

from __future__ import annotations

from typing import Iterator

from ..._cluster import nodes
from ..._cluster.objects import Obj, annotations_of, full_name, labels_of, name_of, namespace_of, search
from ..._findings import ERROR, INFO, WARNING, Finding
from ..signature import ANY, Signature
from ..snapshot import Snapshot, Standing
from . import driver

_MIG_STATE = "nvidia.com/mig.config.state"

SIGNATURES = (
    Signature(
        "nfd-cannot-report",
        "worker|nfd-worker",
        "Error while dialing|dial tcp.{0,200}(i/o timeout|no such host|connection refused|no route to host)",
        "transport: Error while dialing dial tcp: lookup gpu-operator-node-feature-discovery-master: no such host",
        "NFD cannot report what the node has",
        "repair DNS or the pod network on the node",
        failures=5,
        lingers=True,
    ),
    Signature(
        "proxy-catches-api",
        ANY,
        r"(:443/api\S{0,300}|Unable to connect to the server): (Forbidden|Service Unavailable|Bad Gateway|"
        r"proxyconnect)",
        'Get "https://10.96.0.1:443/api/v1/nodes/gpu-1": Service Unavailable',
        "a pod's requests to the API server go to a proxy",
        "put the API Service's literal address in no_proxy, as gpu_proxy does",
        failures=2,
    ),
)


def too_old(name: str, namespace: str, severity: str = ERROR) -> Finding:
    steps = (
        "1. `ansible-playbook gpuops.bringup.export_values`",
        f"2. `helm uninstall {name} --namespace {namespace}`",
        "3. `kubectl delete crd clusterpolicies.nvidia.com`",
        "4. `ansible-playbook gpuops.bringup.site`, with what you still need of the exported values",
    )
    summary = "the operator is v1.8 or older, which cannot be upgraded in place"
    return Finding(
        "operator-too-old",
        summary,
        "install it anew, which interrupts GPU work: " + "; ".join(steps),
        [f"Helm release {namespace}/{name}"],
        severity=severity,
    )


def in_cluster(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.is_before_1_9:
        notes = annotations_of(snapshot.policy)
        yield too_old(
            notes.get("meta.helm.sh/release-name", "gpu-operator"),
            notes.get("meta.helm.sh/release-namespace", "default"),
            WARNING,
        )
    policies = snapshot.all("ClusterPolicy")
    if len(policies) > 1:
        yield Finding(
            "policy-duplicate",
            "there are several ClusterPolicies, and the operator follows only one",
            "delete the others",
            list(map(name_of, policies)),
        )
    for deployment in snapshot.all("Deployment"):
        if (
            search("spec.selector.matchLabels.app", deployment) == "gpu-operator"
            and deployment["spec"].get("replicas") == 0
        ):
            fix = f"kubectl scale deployment {name_of(deployment)} --namespace {namespace_of(deployment)} --replicas 1"
            yield Finding(
                "operator-stopped", "the operator is scaled to zero", fix, [f"Deployment {full_name(deployment)}"]
            )
    if len(snapshot.nfd_workers) > 1:
        fix = "set nfd.enabled: false in gpu_operator_values"
        yield Finding(
            "nfd-duplicate",
            "NFD is installed more than once",
            fix,
            list(map(full_name, snapshot.nfd_workers)),
            severity=WARNING,
        )


def on_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    labels = labels_of(node)
    if nodes.operands_off(node):
        fix = "to bring it up, run gpuops.bringup.site with it in the play"
        yield Finding(
            "node-operands-disabled",
            "a label keeps the operator off the node",
            fix,
            [f"{nodes.DEPLOY}operands=false"],
            severity=INFO,
        )
    paused = [
        f"{key}={value}" for key, value in labels.items() if key.startswith(nodes.DEPLOY) and value.startswith("paused")
    ]
    if paused and not driver.unready_pods(snapshot, node):  # A driver pod pauses them while it starts.
        fix = (
            "if this lasts for more than a few minutes, the change has died: set these labels back to true, and "
            "apply it again"
        )
        yield Finding("operands-paused", "operands are paused for a change of MIG or of the driver", fix, paused)


def mig(snapshot: Snapshot, node: Obj) -> Standing | None:
    """Until the MIG manager is done, the node offers the devices that it had before."""
    labels = labels_of(node)
    state = labels.get(_MIG_STATE) if search("spec.migManager.enabled", snapshot.policy) is not False else None
    seen = [f"{_MIG_STATE}={state}, for {labels.get('nvidia.com/mig.config')}"]
    if state != "failed":
        return Standing("the MIG manager", seen) if state in ("pending", "rebooting") else None
    fix = "read the log of the node's MIG manager, and check the profile that nvidia.com/mig.config names"
    cause = Finding("mig-config-failed", "the MIG manager could not apply its profile", fix, seen)
    return Standing("the MIG manager", seen, cause)
