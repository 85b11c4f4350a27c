"""The containerd on this host, and its own reading of its config."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .._command import Outcome, execute
from .._host import systemd
from .._host.files import find_program, host_path, read, under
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

    def dump(self, config_path: str | None = None) -> Outcome:
        return execute(self.binary, "--config", config_path or self.config_path, "config", "dump", seconds=5)


def locate(root: Path, platform: Platform) -> Containerd | None:
    if platform.generates_config:  # The distribution runs its own copy, and no service of this name.
        binary = root / platform.programs[0] / "containerd"
        return Containerd(str(binary), platform.config_path)
    service = systemd.show(SERVICE, "ExecStart", "KillMode") if root == Path("/") else {}
    command = re.search(r"path=(\S+/containerd) ; argv\[\]=(.*?) ;", service.get("ExecStart", ""))
    if command:
        flag = re.search(r"\s(?:-c|--?config)[= ](\S+)", command[2])
        stops = service.get("KillMode") not in ("process", "none")
        return Containerd(command[1], flag[1] if flag else platform.config_path, stops)
    found = find_program(root, "containerd")
    return Containerd(str(found), platform.config_path) if found else None


def observe(root: Path, platform: Platform) -> Runtime:
    found = locate(root, platform)
    if found is None:
        return Runtime()
    version = re.search(r"\d+\.\d+\.\d+", execute(found.binary, "--version", seconds=3).output)
    runtime = Runtime("containerd", version[0] if version else None, found.config_path, platform.socket)
    runtime.restart_stops_containers = found.restart_stops_containers
    runtime.unit = None if platform.generates_config else SERVICE
    file = under(root, found.config_path)
    config = read(file)
    runtime.config_version, runtime.untyped_handlers = version_of_file(config), has_untyped_handlers(config)
    if version:
        dump = found.dump(str(file))
        runtime.error = dump.error or None
        if not dump.error:
            read_dump(dump.output, runtime)
    if runtime.handlers and HANDLER not in runtime.handlers:
        runtime.unread_files = [host_path(root, path) for path in sorted(file.parent.glob("conf*.d/*nvidia*.toml"))]
    return runtime


def read_dump(dump: str, runtime: Runtime) -> None:
    """Hosts have no TOML library. A dump needs none: containerd writes one table or key to a line."""
    runtime.cdi = not (runtime.version or "").startswith("1.")
    runtime.newest_config_version = _version_in(dump)
    table = ""
    programs: dict[str, dict[str, None]] = {}
    for line in map(str.strip, dump.splitlines()):
        header = _TABLE.fullmatch(line)
        table = header[1] if header else table
        key, _, text = line.partition(" = ")
        handler, value = _HANDLER_TABLE.search(table), text.strip("\"'")
        option = key.lower() if handler and handler[2] else ""  # containerd takes these in any letter case.
        if key == "default_runtime_name":
            runtime.default = value
        elif key == "enable_cdi":
            runtime.cdi = value == "true"
        elif handler and key == "runtime_type":
            runtime.handlers.setdefault(handler[1], "runc" if ".runc." in value else value)
        elif handler and option == "binaryname" and value:
            programs.setdefault(handler[1], {})[value] = None
            runtime.odd_case += [handler[1]] if key != "BinaryName" else []
        elif handler and option == "systemdcgroup" and value == "true":
            runtime.systemd_cgroup.append(handler[1])
    runtime.handlers.update({name: " or ".join(values) for name, values in programs.items()})


def cgroups_differ(runtime: Runtime) -> bool:
    """Has the nvidia handler another cgroup driver than the default one; or, being that, than all others like runc?"""
    plain = [
        name for name, program in runtime.handlers.items() if HANDLER not in name and "io.containerd." not in program
    ]
    models = [runtime.default] if runtime.default in plain else plain
    ours = HANDLER in runtime.systemd_cgroup
    return (
        HANDLER in runtime.handlers
        and bool(models)
        and all((name in runtime.systemd_cgroup) != ours for name in models)
    )


def version_of_file(config: str) -> int | None:
    return (_version_in(config) or 1) if config else None


def has_untyped_handlers(config: str) -> bool:
    text = re.sub(r"(?m)^\s*#.*", "", config)
    return ".runtimes." in text and "runtime_type" not in text


def _version_in(config: str) -> int | None:
    found = re.search(r"""(?m)^[ \t]*["']?version["']?[ \t]*=[ \t]*(\d+)""", re.split(r"(?m)^[ \t]*\[", config)[0])
    return int(found[1]) if found else None
