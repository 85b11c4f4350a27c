"""What competes with the operator outside the cluster: units, Docker containers, static pods, the port's holder."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Iterator

from .._model.exporter import CONTAINER, PROCESS, STATIC_POD, UNIT, Exporter
from .._programs import OTHER, PORT, classify
from . import docker, systemd
from .files import host_path, listing, read, under
from .platforms import Platform

# From lowest to highest precedence.
_UNIT_FOLDERS = ("lib", "usr/lib", "usr/local/lib", "run", "etc")
_START = re.compile(r"^\s*ExecStart\s*=\s*[-@+!:]*(.*)", re.MULTILINE)
_LISTENING = re.compile(rf"^\s*\d+: \w+:{PORT:04X} \S+ 0A(?:\s+\S+){{5}}\s+(\d+)", re.MULTILINE)
_IMAGE = re.compile(r"""\bimage"?:[ \t]*["']?([^\s"',}]+)""")
_COMMAND = re.compile(r"""\bcommand"?:[\s\["'-]*([\w./-]+)""")
_TELLTALE = re.compile("dcgm|nvidia|nvml|gpu-feature")


def find(root: Path, static_pods: str) -> list[Exporter]:
    """Those that run, or that will after a reboot. A unit comes before the container that it starts."""
    holders = list(_port_holders(root))
    cgroups = "\n".join(cgroup for _, cgroup in holders)
    found = [
        *_units(root, cgroups),
        *(_containers(cgroups) if root == Path("/") else ()),
        *_static_pods(root, static_pods),
    ]
    for command, cgroup in holders:
        program = classify(command=command[:1])
        unit = re.search(r"/system\.slice/(?:.*/)?([^/\n]+\.service)$", cgroup, re.MULTILINE)
        name = Path(command[0]).name
        if re.search(r"kubepods|/k8s\.io/|docker|libpod", cgroup) or name in ("docker-proxy", "conmon"):
            continue  # The cluster, or Docker, knows more about it.
        if not (unit and any(item.name == unit[1] for item in found)):
            # A unit is taken for the program's own only if it is named like it: cron may have started it.
            own = unit and re.search("dcgm|exporter|plugin", unit[1])
            found.append(
                Exporter(unit[1] if own and unit else name, UNIT if own else PROCESS, program, holds_port=True)
            )
    return found


def manifests(root: Path, platform: Platform) -> dict[str, list[str]]:
    walk = os.walk(under(root, platform.manifests)) if platform.manifests else ()
    files = sorted(
        Path(folder, name) for folder, _, names in walk for name in names if name.endswith((".yaml", ".yml", ".json"))
    )
    return {
        host_path(root, file): re.findall(r"""(?m)^(?: {0,4}"kind"|kind): *["']?(\w+)""", read(file)) for file in files
    }


def _units(root: Path, port_cgroups: str) -> Iterator[Exporter]:
    files = {
        path.name: path
        for folder in _UNIT_FOLDERS
        for path in listing(root / folder / "systemd/system")
        if path.suffix == ".service"
    }
    for name, path in sorted(files.items()):
        text = read(path).replace("\\\n", " ")
        if not _TELLTALE.search(text) or path.resolve().name != name:  # Under another name, it is an alias.
            continue
        words = [word.strip("\"'") for line in _START.findall(text) for word in line.split()]
        wrapped = words[1:] if words and Path(words[0]).name in ("docker", "podman", "nerdctl", "ctr") else []
        wrapped = wrapped if {"run", "start"}.intersection(wrapped) else []
        programs = [
            classify(command=words),
            *(classify(word) for word in wrapped if "/" in word and not word.startswith(("/", "-"))),
        ]
        program = next((program for program in programs if program != OTHER), OTHER)
        if program != OTHER and (root != Path("/") or systemd.is_active(name) or systemd.is_enabled(name)):
            holds = f"/{name}" in port_cgroups or any(re.fullmatch(rf"(.*[=:])?{PORT}:\d+", word) for word in wrapped)
            yield Exporter(
                name,
                UNIT,
                program,
                host_path(root, path),
                holds,
                ["another command, in the background"] * ("&" in words),
            )


def _containers(port_cgroups: str) -> Iterator[Exporter]:
    with contextlib.suppress(docker.DockerError):
        for item in docker.call("GET", "/containers/json") if docker.is_running() else ():
            if "io.kubernetes.pod.name" in (item["Labels"] or ()):
                continue
            config = docker.call("GET", f"/containers/{item['Id']}/json")["Config"]
            variables = [entry.partition("=")[0] for entry in config["Env"] or ()]
            program = classify(config["Image"], [*(config["Entrypoint"] or ()), *(config["Cmd"] or ())], variables)
            holds = item["Id"] in port_cgroups or any(port.get("PublicPort") == PORT for port in item["Ports"] or ())
            if holds or program != OTHER:
                compose = (item["Labels"] or {}).get("com.docker.compose.project.config_files")
                yield Exporter(item["Names"][0].lstrip("/"), CONTAINER, program, compose, holds)


def _static_pods(root: Path, folder: str) -> Iterator[Exporter]:
    for file in listing(under(root, folder)):
        text = "" if file.name.startswith(".") else read(file)  # The kubelet reads all the others.
        text = re.sub(r"(?m)(^|\s)#.*", "", text)
        programs = {image: classify(image) for image in _IMAGE.findall(text)}
        commands = [classify(command=[word]) for word in _COMMAND.findall(text)]
        program = next((program for program in (*commands, *programs.values()) if program != OTHER), OTHER)
        holds = bool(
            re.search(rf'hostPort"?: *{PORT}\b', text)
            or (re.search(r'hostNetwork"?: *true', text) and re.search(rf"(Port\W+|:){PORT}\b", text))
        )
        if holds or program != OTHER:
            others = [image for image, kind in programs.items() if kind == OTHER and len(programs) > 1]
            yield Exporter(file.name, STATIC_POD, program, host_path(root, file), holds, others)


def _port_holders(root: Path) -> Iterator[tuple[list[str], str]]:
    """The command and cgroup of what listens on the port. Processes are searched only if something does."""
    sockets = {
        f"socket:[{inode}]"
        for name in ("tcp", "tcp6")
        for inode in _LISTENING.findall(read(root / "proc/1/net" / name))
    }
    for process in listing(root / "proc") if sockets else ():
        for descriptor in listing(process / "fd") if process.name.isdigit() else ():
            with contextlib.suppress(OSError):
                if os.readlink(descriptor) in sockets:
                    sockets.discard(os.readlink(descriptor))
                    yield read(process / "cmdline").split("\0"), read(process / "cgroup")
        if not sockets:
            return
