"""The nodes that a workload serves: where it is meant to run, whether or not its pod is up there."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone
from typing import Mapping

from .._cluster.nodes import DEPLOY, GPU, NFD, has_gpu, untolerated
from .._cluster.objects import Obj, condition, is_ready, labels_of, name_of, selects
from .._cluster.resources import DAEMON_SETS
from .._programs import DCGM, EXPORTER, OTHER
from .find import Workload
from .situation import Situation

# The operator and its NFD put these on a GPU node, and a DaemonSet that waits for them then starts.
_COMING_LABELS = dict.fromkeys(
    [
        *(f"{GPU}.present", f"{NFD}pci-10de.present"),
        *(DEPLOY + name for name in ("dcgm-exporter", "device-plugin", "gpu-feature-discovery")),
    ],
    "true",
)
_TIME_TO_START = timedelta(minutes=5)


def of(workload: Workload, situation: Situation) -> frozenset[str]:
    """Less the nodes that are known to have no GPU for it."""
    spec = workload.template["spec"]
    pods = {pod["spec"].get("nodeName"): pod for pod in workload.pods}
    spreads = workload.resource is DAEMON_SETS or None in pods
    found = set()
    for name, node in situation.nodes.items():
        is_gpu_node = _is_gpu_node(workload.program, node, situation)
        is_meant = name in pods or (spreads and _is_placed(spec, node, _COMING_LABELS if is_gpu_node else {}))
        if is_meant and (is_gpu_node or _may_serve(workload.program, node, pods.get(name))):
            found.add(name)
    return frozenset(found)


def _is_gpu_node(program: str, node: Obj, situation: Situation) -> bool:
    """Before NFD or a plugin has looked, the user's word counts: an inventory, a label, or the nodes of the run."""
    name, known = name_of(node), has_gpu(node)
    if known is not None:
        return known
    if situation.is_in_inventory(name) or any(label.startswith("nvidia.com/") for label in labels_of(node)):
        return True
    # With no inventory, the run has all nodes, and a tainted one may be the control plane.
    return name in situation.scope and (program == OTHER or not situation.why_not_replaced(program, name))


def _is_placed(spec: Obj, node: Obj, coming_labels: Mapping[str, str]) -> bool:
    if spec.get("nodeName") not in (None, "", name_of(node)) or untolerated(node, spec.get("tolerations")):
        return False
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms")
    return any(
        selects({"matchLabels": spec.get("nodeSelector")}, labels)
        and (not terms or any(_fits(term, labels, name_of(node)) for term in terms))
        for labels in (labels_of(node), {**coming_labels, **labels_of(node)})
    )


def _fits(term: Obj, labels: Mapping[str, str], name: str) -> bool:
    rules = [(rule, labels) for rule in term.get("matchExpressions") or ()]
    rules += [(rule, {"metadata.name": name}) for rule in term.get("matchFields") or ()]
    return bool(rules) and all(_holds(rule, known) for rule, known in rules)


def _holds(rule: Obj, labels: Mapping[str, str]) -> bool:
    if rule["operator"] not in ("Gt", "Lt"):
        return selects({"matchExpressions": [rule]}, labels)
    try:
        difference = int(labels[rule["key"]]) - int(rule["values"][0])
    except (KeyError, ValueError):
        return False
    return difference > 0 if rule["operator"] == "Gt" else difference < 0


def _may_serve(program: str, node: Obj, pod: Obj | None) -> bool:
    """On a node with no sign of a GPU. NVIDIA's manifests select no nodes, so their pods are on CPU nodes too."""
    if has_gpu(node) is False:
        return False
    if pod is None or not is_ready(node):
        return True
    if is_ready(pod):  # An exporter ends if it finds no GPU. A plugin idles, and the node has no capacity.
        return program in (DCGM, EXPORTER)
    if any(status.get("restartCount") for status in pod["status"].get("containerStatuses") or ()):
        return False
    since = condition(pod, "Ready").get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
    return datetime.now(timezone.utc) - datetime.strptime(since, "%Y-%m-%dT%H:%M:%S%z") < _TIME_TO_START
