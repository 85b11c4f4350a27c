"""What in the kernel blocks a driver, and what the driver has logged there."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from .files import listing, read
from .model import Kernel

_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_XID = re.compile(
    r"^\d+,\d+,(\d+),[^;]*;NVRM: Xid \((?:PCI:)?([\da-f]+:[\da-f]{2}:[\da-f]{2})[^)]*\): (\d+)(.*)",
    re.MULTILINE | re.IGNORECASE,
)
_HARMLESS = re.compile(r"Nonfatal|to 0x0 \(None\)")  # An NVLink error that was put right, or the end of a recovery.
_LOADED = ";NVRM: loading NVIDIA"
_RECENT_SECONDS = 24 * 3600
_MAX_RECORDS = 100_000


def observe(root: Path) -> Kernel:
    variable = read(root / _SECURE_BOOT)
    secure_boot = (
        variable.endswith("\x01") if variable else (None if os.path.exists(root / "sys/firmware/efi") else False)
    )
    lockdown = read(root / "sys/kernel/security/lockdown")
    locked = "[none]" not in lockdown if lockdown else bool(secure_boot)
    options = "\n".join([read(root / "proc/cmdline"), *map(read, listing(root / "etc/modprobe.d"))])
    return Kernel(
        nouveau=bool(re.search(r"(?m)^nouveau ", read(root / "proc/modules"))),
        vfio_claims_gpus=bool(re.search(r"(?m)^[^#\n]*vfio[-_]pci[ .].*?ids=\S*10de:", options)),
        secure_boot=secure_boot,
        refuses_unsigned=locked or read(root / "sys/module/module/parameters/sig_enforce") == "Y",
    )


def xids(root: Path) -> dict[str, list[int]] | None:
    """By PCI address without its function, since the driver was last loaded. None if the log may not be read."""
    try:
        descriptor = os.open(root / "dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    records = []
    with open(descriptor, "rb", buffering=0) as log:
        for _ in range(_MAX_RECORDS):
            with contextlib.suppress(BrokenPipeError):  # The ring has overwritten where we were.
                records.append(log.read(8192))
                if not records[-1]:
                    break
    since = float(read(root / "proc/uptime").partition(" ")[0] or 0) - _RECENT_SECONDS
    found: dict[str, set[int]] = {}
    text = b"".join(filter(None, records)).decode(errors="replace").rpartition(_LOADED)[2]
    for microseconds, address, code, rest in _XID.findall(text):
        if int(microseconds) / 1e6 >= since and not _HARMLESS.search(rest):
            found.setdefault(address.lower(), set()).add(int(code))
    return {address: sorted(codes) for address, codes in found.items()}
