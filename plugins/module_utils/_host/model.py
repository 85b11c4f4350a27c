"""What is known about a host. None means unknown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping

from .._model.exporter import Exporter
from .._model.gpu import Gpu

HOST, OPERATOR, NONE = "host", "operator", "none"


@dataclass
class Driver:
    """`version` is the loaded module's."""

    source: str = NONE
    version: str | None = None
    nvidia_smi: str | None = None
    error: str | None = None
    flavour: str | None = None
    library_version: str | None = None
    upgrades_unattended: bool = False


@dataclass
class Kernel:
    nouveau: bool = False
    vfio_claims_gpus: bool = False
    secure_boot: bool | None = None
    refuses_unsigned: bool = False


@dataclass
class Fabric:
    nvswitches: int = 0
    manager_version: str | None = None
    manager_running: bool | None = None


@dataclass
class Toolkit:
    source: str = NONE
    runtime_binary: str | None = None
    version: str | None = None
    cdi_specs: list[str] = field(default_factory=list)


@dataclass
class Runtime:
    """`handlers` maps each handler to the program that it runs, as the runtime itself reads its config.

    `systemd_cgroup` lists the handlers that have it on, and `odd_case` those with a `BinaryName` in another case.
    `newest_config_version` is the one that it migrates its file to. With `untyped_handlers`, the file has handlers and
    leaves their `runtime_type` to the default. `proxy_settings` is a digest of what our proxy was written from.
    """

    name: str | None = None
    version: str | None = None
    config_path: str | None = None
    socket: str | None = None
    handlers: dict[str, str] = field(default_factory=dict)
    default: str | None = None
    cdi: bool | None = None
    restart_stops_containers: bool | None = None
    error: str | None = None
    unit: str | None = None
    systemd_cgroup: list[str] = field(default_factory=list)
    odd_case: list[str] = field(default_factory=list)
    config_version: int | None = None
    newest_config_version: int | None = None
    unread_files: list[str] = field(default_factory=list)
    full_template: str | None = None
    managed_by: str | None = None
    has_our_proxy: bool = False
    kubelet_cgroup_driver: str | None = None
    restart_owed: bool = False
    untyped_handlers: bool = False
    proxy_settings: str | None = None


@dataclass
class HostFacts:
    """`manifests` has the kinds in each file that a server of RKE2 or k3s applies.

    `identity` has the machine's IDs, under the names by which a kubelet reports them.
    """

    gpus: list[Gpu]
    driver: Driver
    toolkit: Toolkit
    runtime: Runtime
    platform: str
    os: str | None
    exporters: list[Exporter]
    kernel: Kernel = field(default_factory=Kernel)
    fabric: Fabric = field(default_factory=Fabric)
    manifests: dict[str, list[str]] = field(default_factory=dict)
    identity: dict[str, str] = field(default_factory=dict)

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
            Kernel(**facts["kernel"]),
            Fabric(**facts["fabric"]),
            facts["manifests"],
            facts.get("identity", {}),
        )

    @property
    def container_gpus(self) -> list[Gpu]:
        """Less those set aside for virtual machines, and an old display card that the driver leaves alone."""
        free = [gpu for gpu in self.gpus if not gpu.is_set_aside]
        return free if all(gpu.is_old_and_idle for gpu in free) else [gpu for gpu in free if not gpu.is_old_and_idle]
