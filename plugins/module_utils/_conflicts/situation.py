"""What the decisions about conflicts rest on, and where the operator's own programs will run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Collection, Mapping

from .._cluster.nodes import DEPLOY, operands_off, untolerated
from .._cluster.objects import Obj, labels_of
from .._host.model import HostFacts
from .._model.consent import Consent
from .._programs import DCGM, DISCOVERY, EXPORTER, PLUGIN
from .._release import holds, operands
from .._values.tree import Values, get

_REPLACEMENTS = {
    DCGM: operands.EXPORTER,
    EXPORTER: operands.EXPORTER,
    PLUGIN: operands.PLUGIN,
    DISCOVERY: operands.DISCOVERY,
}
_WORKLOAD_LABEL, _FOR_MACHINES = "nvidia.com/gpu.workload.config", ("vm-passthrough", "vm-vgpu")
_CHARTS_TOLERATIONS = [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]
# All of the operator's values that count here.
VALUES_READ = (
    *("devicePlugin.enabled", "gfd.enabled", "dcgm.enabled", "daemonsets.tolerations"),
    *("dcgmExporter.enabled", "dcgmExporter.hostNetwork", "dcgmExporter.serviceMonitor"),
    *("sandboxWorkloads.enabled", "sandboxWorkloads.defaultWorkload"),
)


@dataclass(frozen=True)
class Situation:
    """`scope` are the nodes of this run, and `replaced` those of them that have not failed.

    `values` and `namespace` are the operator's. `facts` are by Node, for the hosts that were visited.
    `keep` holds everywhere, and `keep_by_node` has each host's own list.
    """

    replaced: Collection[str]
    scope: Collection[str]
    values: Values
    namespace: str
    keep: list[str]
    consent: Consent
    nodes: Mapping[str, Obj]
    facts: Mapping[str, HostFacts]
    keep_by_node: Mapping[str, list[str]]

    def is_in_inventory(self, node: str) -> bool:
        """Does the user call it a GPU host, in this run or outside it?"""
        return node in self.consent.by_node or node in self.keep_by_node

    def competes(self, program: str, *, holds_port: bool) -> bool:
        """Does the operator bring its own in this one's place? Another exporter is in the way only on the port."""
        if program == EXPORTER:
            return holds_port and self._needs_port
        return program in _REPLACEMENTS and _REPLACEMENTS[program].enabled(self.values)

    def needs_port_on(self, node: str) -> bool:
        return self._needs_port and not self.why_not_replaced(DCGM, node)

    def why_not_replaced(self, program: str, name: str) -> str:
        """What keeps the operator's own program off this node for good, or nothing."""
        node, operand = self.nodes[name], _REPLACEMENTS[program]
        labels = labels_of(node)
        if operands_off(node) and not holds.is_ours(node):
            return f"the label {holds.LABEL}=false"
        # Each waits for the validator. The exporter also waits for DCGM, if that runs in a pod of its own.
        needed = [operand.label, operands.VALIDATOR.label]
        needed += [f"{DEPLOY}dcgm"] if operand is operands.EXPORTER and get(self.values, "dcgm.enabled") else []
        for label in needed:
            if labels.get(label, "") not in ("", "true"):
                return f"the label {label}={labels[label]}"
        workload = labels.get(_WORKLOAD_LABEL)
        if workload not in ("container", *_FOR_MACHINES):
            workload = get(self.values, "sandboxWorkloads.defaultWorkload")
        if get(self.values, "sandboxWorkloads.enabled") and workload in _FOR_MACHINES:
            return f"its GPUs are for virtual machines ({workload})"
        taints = untolerated(node, get(self.values, "daemonsets.tolerations") or _CHARTS_TOLERATIONS)
        return f"the taint {taints[0]['key']}" if taints else ""

    @property
    def _needs_port(self) -> bool:
        return operands.EXPORTER.enabled(self.values) and bool(get(self.values, "dcgmExporter.hostNetwork"))
