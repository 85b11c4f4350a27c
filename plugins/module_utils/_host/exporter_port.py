"""Who listens on the exporter's port, and who is connected to it."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .._programs import PORT
from .files import listing, read

_LISTENING = re.compile(rf"^\s*\d+: \w+:{PORT:04X} \S+ 0A(?:\s+\S+){{5}}\s+(\d+)", re.MULTILINE)
_CONNECTED = re.compile(rf"^\s*\d+: \w+:{PORT:04X} (\w+):\w+ 01 ", re.MULTILINE)


@dataclass(frozen=True)
class Process:
    command: list[str]
    cgroup: str
    folder: Path

    @property
    def unit(self) -> str | None:
        found = re.search(r"/system\.slice/(?:.*/)?([^/\n]+\.service)$", self.cgroup, re.MULTILINE)
        return found[1] if found else None


def holders(root: Path) -> Iterator[Process]:
    """Processes are searched only if something listens."""
    sockets = {f"socket:[{inode}]" for inode in _LISTENING.findall(_sockets(root, 1))}
    for folder in _process_folders(root) if sockets else ():
        for descriptor in listing(folder / "fd"):
            with contextlib.suppress(OSError):
                if os.readlink(descriptor) in sockets:
                    sockets.discard(os.readlink(descriptor))
                    yield _process(folder)
        if not sockets:
            return


def in_unit(root: Path, unit: str) -> list[Process]:
    return [process for process in map(_process, _process_folders(root)) if process.unit == unit]


def pod_of(root: Path, process: Process) -> str | None:
    """Its pod's namespace and name. Its /etc/hosts tells the pod's UID, and the kubelet's log folder the rest."""
    uid = re.search(r"/pods/([\w-]+)/etc-hosts /etc/hosts ", read(process.folder / "mountinfo"))
    for folder in listing(root / "var/log/pods") if uid else ():
        if uid and folder.name.endswith(f"_{uid[1]}"):
            return "/".join(folder.name.split("_")[:2])
    return None


def scrapers(root: Path, pid: int = 1) -> list[str]:
    """The addresses connected to the port, in that process's network. Prometheus stays connected between scrapes."""
    found = set()
    for text in _CONNECTED.findall(_sockets(root, pid)):
        words = [int(word, 16) for word in re.findall(".{8}", text)]  # Each is in the machine's byte order.
        address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
        found.add(str(getattr(address, "ipv4_mapped", None) or address))
    return sorted(found)


def _sockets(root: Path, pid: int) -> str:
    return "\n".join(read(root / f"proc/{pid}/net" / name) for name in ("tcp", "tcp6"))


def _process_folders(root: Path) -> list[Path]:
    return [folder for folder in listing(root / "proc") if folder.name.isdigit()]


def _process(folder: Path) -> Process:
    return Process(read(folder / "cmdline").rstrip("\0").split("\0"), read(folder / "cgroup"), folder)
