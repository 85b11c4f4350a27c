"""What competes with the operator outside the cluster: units, Docker containers, static pods, the port's holder."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Iterator

from .._model.exporter import CONTAINER, POD, PROCESS, UNIT, Exporter
from .._programs import OTHER, PORT, Recognition, recognise
from . import docker, exporter_pods, exporter_port, exporter_units
from .exporter_port import Process
from .files import host_path, read, under
from .platforms import Platform

_OPERATORS_POD = re.compile(r".*/nvidia-dcgm-exporter-\w{5}")


def find(root: Path, static_pods: str) -> list[Exporter]:
    """Those that run, or that will after a reboot. A unit comes before the container that it starts."""
    holders = list(exporter_port.holders(root))
    cgroups = "\n".join(holder.cgroup for holder in holders)
    containers = list(_containers(cgroups)) if root == Path("/") else []
    found = [*exporter_units.find(root, cgroups, containers), *containers, *exporter_pods.find(root, static_pods)]
    for holder in holders:
        item = None if any(item.name == holder.unit for item in found) else _on_the_port(root, holder)
        found += [item] if item and item not in found else []
    for item in found:
        if item.holds_port and not item.scrapers:
            item.scrapers = exporter_port.scrapers(root)
    return found


def manifests(root: Path, platform: Platform) -> dict[str, list[str]]:
    walk = os.walk(under(root, platform.manifests)) if platform.manifests else ()
    files = sorted(
        Path(folder, name) for folder, _, names in walk for name in names if name.endswith((".yaml", ".yml", ".json"))
    )
    return {
        host_path(root, file): re.findall(r"""(?m)^(?: {0,4}"kind"|kind): *["']?(\w+)""", read(file)) for file in files
    }


def _on_the_port(root: Path, holder: Process) -> Exporter | None:
    """Nothing, if the cluster or Docker knows more about it."""
    name, program = Path(holder.command[0]).name, recognise(command=holder.command[:1])
    pod = exporter_port.pod_of(root, holder)
    if pod and not _OPERATORS_POD.fullmatch(pod):
        return Exporter(pod, POD, OTHER, holds_port=True)
    if re.search(r"kubepods|/k8s\.io/|docker|libpod", holder.cgroup) or name in ("docker-proxy", "conmon"):
        return None
    # A unit is taken for the program's own only if it is named like it: cron may have started it.
    if not (holder.unit and re.search("dcgm|exporter|plugin", holder.unit)):
        return Exporter(name, PROCESS, program.program, holds_port=True, doubts=list(program.doubts))
    # Its file does not show the program, so a script starts it. What else that script started is in its cgroup.
    names = {Path(process.command[0]).name for process in exporter_port.in_unit(root, holder.unit)}
    others = [f"the process {other}" for other in sorted(names - {name, "", "sh", "bash", "nv-hostengine"})]
    unit = Exporter(holder.unit, UNIT, program.program, holds_port=True, others=others, doubts=list(program.doubts))
    return exporter_units.with_its_ties(root, unit)


def _containers(port_cgroups: str) -> Iterator[Exporter]:
    with contextlib.suppress(docker.DockerError):
        listed = docker.call("GET", "/containers/json") if docker.is_running() else ()
        listed = [item for item in listed if "io.kubernetes.pod.name" not in (item["Labels"] or ())]
        details = [docker.call("GET", f"/containers/{item['Id']}/json") for item in listed]
        for item, detail in zip(listed, details):
            found, labels, name = _in_container(detail["Config"]), item["Labels"] or {}, detail["Name"].lstrip("/")
            holds = item["Id"] in port_cgroups or any(port.get("PublicPort") == PORT for port in item["Ports"] or ())
            if not holds and found.program == OTHER:
                continue
            users = [other["Name"].lstrip("/") for other in details if _borrows_from(other, name, item["Id"])]
            swarm = labels.get("com.docker.swarm.service.name")
            is_published = any(port.get("PublicPort") for port in item["Ports"] or ())
            yield Exporter(
                name,
                CONTAINER,
                found.program,
                labels.get("com.docker.compose.project.config_files"),
                holds,
                others=[*found.others, *(f"the container {user}, which uses its network or volumes" for user in users)],
                doubts=[*found.doubts, *([f"the Swarm service {swarm} would start it again"] if swarm else [])],
                scrapers=exporter_port.scrapers(Path("/"), detail["State"]["Pid"]) if is_published else [],
            )


def _in_container(config: dict[str, Any]) -> Recognition:
    entrypoint, arguments = config["Entrypoint"] or (), config["Cmd"] or ()
    variables = [entry.partition("=")[0] for entry in config["Env"] or ()]
    return recognise(config["Image"], entrypoint or arguments, arguments if entrypoint else (), variables)


def _borrows_from(container: dict[str, Any], *names: str) -> bool:
    settings = container["HostConfig"]
    lenders = [entry.partition(":")[0] for entry in settings.get("VolumesFrom") or ()]
    return not {*lenders, settings["NetworkMode"].partition("container:")[2]}.isdisjoint(names)
