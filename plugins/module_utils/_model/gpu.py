"""One physical GPU, as its host shows it. None means unknown."""

from __future__ import annotations

from dataclasses import dataclass

OPEN, PROPRIETARY = "open", "proprietary"


@dataclass
class Gpu:
    """`lost` is true if a driver that runs does not see it. `xids` are the last day's, since the driver was loaded.

    `counters` has those of its health counters that do not read as healthy.
    """

    pci_address: str
    name: str | None = None
    uuid: str | None = None
    memory_mib: int | None = None
    kernel_driver: str | None = None
    device_id: str | None = None
    needs_flavour: str | None = None
    has_address_space: bool | None = None
    lost: bool | None = None
    mig_mode: str | None = None
    fabric_state: str | None = None
    ecc_mode: str | None = None
    ecc_errors: int | None = None
    xids: list[int] | None = None
    self_test: str | None = None
    counters: dict[str, str] | None = None

    @property
    def is_set_aside(self) -> bool:
        return "vfio" in (self.kernel_driver or "") or self.kernel_driver == "pci-stub"

    @property
    def is_old_and_idle(self) -> bool:
        return self.needs_flavour == PROPRIETARY and self.kernel_driver != "nvidia"
