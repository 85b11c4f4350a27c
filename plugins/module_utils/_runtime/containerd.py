"""The containerd on this host, and its own reading of its config."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .._command import Outcome, execute
from .._host import systemd
from .._host.files import find_program
from .._host.model import Runtime
from .._host.platforms import Platform

SERVICE = "containerd.service"
HANDLER = "nvidia"
_TABLE = re.compile(r"\[+(.*?)\]+")
_HANDLER_TABLE = re.compile(r"""\.containerd\.runtimes\.["']?(.+?)["']?(\.options)?$""")


@dataclass(frozen=True)
class Containerd:
    binary: str
    config_path: str
    restart_stops_containers: bool | None = None
    invocation: str = ""  # Differs after each start of the service; empty while it is stopped.

    def dump(self, config_path: str | None = None) -> Outcome:
        return execute(self.binary, "--config", config_path or self.config_path, "config", "dump")


def locate(root: Path, platform: Platform) -> Containerd | None:
    if platform.generates_config:  # The distribution runs its own copy, and no service of this name.
        binary = root / platform.programs[0] / "containerd"
        return Containerd(str(binary), platform.config_path)
    service = systemd.show(SERVICE, "ExecStart", "KillMode", "InvocationID", "ActiveState") if root == Path("/") else {}
    command = re.search(r"path=(\S+/containerd) ; argv\[\]=(.*?) ;", service.get("ExecStart", ""))
    if command:
        flag = re.search(r"\s(?:-c|--?config)[= ](\S+)", command[2])
        invocation = service.get("InvocationID", "") if service.get("ActiveState") == "active" else ""
        stops = service.get("KillMode") not in ("process", "none")
        return Containerd(command[1], flag[1] if flag else platform.config_path, stops, invocation)
    found = find_program(root, "containerd")
    return Containerd(str(found), platform.config_path) if found else None


def observe(root: Path, platform: Platform) -> Runtime:
    found = locate(root, platform)
    if found is None:
        return Runtime()
    version = re.search(r"\d+\.\d+\.\d+", execute(found.binary, "--version").output)
    runtime = Runtime("containerd", version[0] if version else None, found.config_path, platform.socket)
    runtime.restart_stops_containers = found.restart_stops_containers
    if version:
        dump = found.dump(str(root / found.config_path.lstrip("/")))
        runtime.error = dump.error or None
        if not dump.error:
            read_dump(dump.output, runtime)
    return runtime


def read_dump(dump: str, runtime: Runtime) -> None:
    """Hosts have no TOML library. A dump needs none: containerd writes one table or key to a line."""
    runtime.cdi = not (runtime.version or "").startswith("1.")
    table = ""
    for line in map(str.strip, dump.splitlines()):
        header = _TABLE.fullmatch(line)
        table = header[1] if header else table
        key, _, text = line.partition(" = ")
        handler, value = _HANDLER_TABLE.search(table), text.strip("\"'")
        if key == "default_runtime_name":
            runtime.default = value
        elif key == "enable_cdi":
            runtime.cdi = value == "true"
        elif handler and key == "runtime_type":
            runtime.handlers.setdefault(handler[1], "runc" if ".runc." in value else value)
        elif handler and handler[2] and key.lower() == "binaryname" and value:
            runtime.handlers[handler[1]] = value
