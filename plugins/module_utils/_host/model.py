"""What is known about a host. None means unknown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping

HOST, OPERATOR, NONE = "host", "operator", "none"


@dataclass
class Gpu:
    pci_address: str
    name: str | None = None
    uuid: str | None = None
    memory_mib: int | None = None
    kernel_driver: str | None = None
    device_id: str | None = None


@dataclass
class Driver:
    source: str = NONE
    version: str | None = None
    nvidia_smi: str | None = None
    error: str | None = None


@dataclass
class Toolkit:
    source: str = NONE
    runtime_binary: str | None = None


@dataclass
class Runtime:
    """`handlers` maps each handler to the program that it runs, as the runtime itself reads its config."""

    name: str | None = None
    version: str | None = None
    config_path: str | None = None
    socket: str | None = None
    handlers: dict[str, str] = field(default_factory=dict)
    default: str | None = None
    cdi: bool | None = None
    restart_stops_containers: bool | None = None
    error: str | None = None
    has_our_proxy: bool = False


@dataclass
class Exporter:
    unit: str
    path: str
    active: bool
    enabled: bool


@dataclass
class HostFacts:
    gpus: list[Gpu]
    driver: Driver
    toolkit: Toolkit
    runtime: Runtime
    platform: str
    os: str | None
    exporters: list[Exporter]

    @classmethod
    def from_dict(cls, facts: Mapping[str, Any]) -> HostFacts:
        return cls(
            [Gpu(**gpu) for gpu in facts["gpus"]],
            Driver(**facts["driver"]),
            Toolkit(**facts["toolkit"]),
            Runtime(**facts["runtime"]),
            facts["platform"],
            facts["os"],
            [Exporter(**exporter) for exporter in facts["exporters"]],
        )

    @property
    def container_gpus(self) -> list[Gpu]:
        """The GPUs that are not set aside for virtual machines."""
        return [gpu for gpu in self.gpus if gpu.kernel_driver != "vfio-pci"]
