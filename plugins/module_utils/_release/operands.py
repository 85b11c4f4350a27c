"""The operator's per-node components, in the order in which each needs the one before."""

from __future__ import annotations

from dataclasses import dataclass

from .._cluster.nodes import DEPLOY
from .._cluster.objects import Obj, pod_spec
from .._values.tree import get

# Parts of a component's settings that its pods never see.
_NOT_IN_PODS = ("serviceMonitor", "service", "upgradePolicy")


@dataclass(frozen=True)
class Operand:
    """`key` is its section of the ClusterPolicy. `shares` are the other sections that shape its pods."""

    title: str
    key: str
    deploy: str
    shares: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return DEPLOY + self.deploy

    def enabled(self, spec: Obj) -> bool:
        return bool(get(spec, f"{self.key}.enabled", True))

    def runs(self, daemonset: Obj) -> bool:
        """By its node selector, since names differ with the operator's version and mode."""
        return self.label in (pod_spec(daemonset).get("nodeSelector") or ())

    def restarts(self, old: Obj, new: Obj) -> bool:
        return self._shape(old) != self._shape(new)

    def _shape(self, spec: Obj) -> list[object]:
        own = {key: value for key, value in get(spec, self.key, {}).items() if key not in _NOT_IN_PODS}
        return [own, *(spec.get(section) for section in ("daemonsets", "hostPaths", *self.shares))]


DRIVER = Operand("driver", "driver", "driver", ("gds", "gdrcopy"))
TOOLKIT = Operand("container toolkit", "toolkit", "container-toolkit", ("cdi",))
VALIDATOR = Operand("validator", "validator", "operator-validator")
PLUGIN = Operand("device plugin", "devicePlugin", "device-plugin", ("cdi", "mig"))
EXPORTER = Operand("DCGM exporter", "dcgmExporter", "dcgm-exporter")
DISCOVERY = Operand("GPU feature discovery", "gfd", "gpu-feature-discovery", ("mig",))
MIG_MANAGER = Operand("MIG manager", "migManager", "mig-manager", ("cdi", "mig"))
CHAIN = (DRIVER, TOOLKIT, VALIDATOR, PLUGIN, DISCOVERY, EXPORTER)
ALL = (*CHAIN, MIG_MANAGER)
