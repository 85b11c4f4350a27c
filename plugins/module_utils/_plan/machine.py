"""A host together with its Node, and what rules it out whatever the values are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

from .._cluster import hardware, nodes
from .._cluster.hardware import Hardware
from .._cluster.objects import Obj, labels_of, name_of
from .._findings import Finding
from .._host.faults import faults as host_faults
from .._host.kubelet import CONTAINERD, CRIO, DOCKER
from .._host.model import HOST, HostFacts
from .._host.platforms import PLATFORMS, Platform
from .._release import holds
from .._runtime.config_file import config_invalid

OFF_THE_PATH = "(not on the path)"  # In place of the path of an nvidia-smi that a pod did not find.


@dataclass(frozen=True)
class Machine:
    """If the host was not `seen`, its facts are the few that its Node, or a pod on it, tells."""

    host: str
    node: Obj
    facts: HostFacts
    seen: bool = True

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def hardware(self) -> Hardware:
        return hardware.of(self.node, self.facts)

    @property
    def platform(self) -> Platform:
        return PLATFORMS[self.facts.platform]

    @property
    def has_driver(self) -> bool:
        return self.facts.driver.source == HOST

    @property
    def has_toolkit(self) -> bool:
        return self.facts.toolkit.source == HOST

    @property
    def kubelet_runtime(self) -> str:
        """As the kubelet reports it: containerd://1.7.27."""
        return str(self.node["status"]["nodeInfo"]["containerRuntimeVersion"])

    @property
    def runtime(self) -> str:
        return nodes.runtime_of(self.node)

    @property
    def socket(self) -> str:
        return self.facts.runtime.socket or self.platform.socket

    @property
    def can_be_configured(self) -> bool:
        if self.runtime == CONTAINERD:
            return not self.platform.generates_config or bool(self.platform.manifests)
        return self.runtime in (DOCKER, CRIO)

    @property
    def has_older_config(self) -> bool:
        """Would a drop-in of the version that containerd 2 prints be later than its file? RKE2 and k3s import none."""
        runtime = self.facts.runtime
        newest = runtime.newest_config_version or 0
        return newest >= 3 and newest > (runtime.config_version or newest) and not self.platform.manifests

    @property
    def has_mig(self) -> bool:
        """Is MIG mode on, with no layout that the operator was told to keep?"""
        told = labels_of(self.node).get("nvidia.com/mig.config", "all-disabled") != "all-disabled"
        sliced = any("mig-" in name and count for name, count in nodes.gpu_resources(self.node).items())
        return not told and (sliced or any(gpu.mig_mode == "Enabled" for gpu in self.facts.gpus))

    def gets_cdi(self, *, from_operator: bool) -> bool:
        """The operator's toolkit turns CDI on, in any containerd that has it. We leave that switch as it is."""
        if self.runtime == CONTAINERD and not from_operator and self.seen:
            return bool(self.facts.runtime.cdi)
        return self.runtime != DOCKER and not self.kubelet_runtime.startswith(
            tuple(f"containerd://1.{minor}." for minor in range(7))
        )


def faults(machine: Machine) -> Iterator[Finding]:
    facts = machine.facts
    down = nodes.not_ready(machine.node)
    if down:
        yield down
    if not (facts.container_gpus if machine.seen else nodes.has_gpu(machine.node) is not False):
        seen = [f"{gpu.pci_address} is bound to vfio-pci" for gpu in facts.gpus] or ["the PCI bus has no NVIDIA GPU"]
        yield Finding(
            "host-no-gpu",
            "the host has no GPU for containers",
            "check `lspci -d 10de:`, or take the host out of the GPU group",
            seen,
        )
    else:
        yield from host_faults(facts)
    if machine.runtime == facts.runtime.name and facts.runtime.error:
        yield config_invalid(facts.runtime.config_path, facts.runtime.error)
    if "-k3s" in machine.kubelet_runtime and not machine.platform.generates_config:
        summary = "the node runs the containerd of RKE2 or k3s, and their files are not where they should be"
        yield Finding(
            "platform-not-found",
            summary,
            "if it has a data-dir of its own, name that in its config.yaml",
            [machine.kubelet_runtime],
        )
    if nodes.operands_off(machine.node) and not holds.is_ours(machine.node):
        fix = f"if it is to serve GPUs: kubectl label node {machine.name} {holds.LABEL}-"
        yield Finding(
            "node-operands-disabled", "a label keeps the operator off the node", fix, [f"{holds.LABEL}=false"]
        )
