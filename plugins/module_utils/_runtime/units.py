"""The systemd unit that runs a runtime, and a restart of it that is still owed."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from .._findings import Finding, StopError
from .._host import docker, platforms, systemd
from .._host.files import OWED_FOLDER, read
from .._host.kubelet import CONTAINERD, CRIO, DOCKER
from .view import from_docker_info

NAMES = {CONTAINERD: ("containerd.service",), DOCKER: docker.UNITS, CRIO: ("crio.service", "cri-o.service")}
NEEDS_TURN = {"changed": False, "needs_turn": True}  # The action plugin calls again when it is this host's turn.
_OWED = Path(OWED_FOLDER)


@dataclass(frozen=True)
class Unit:
    """`prefix` is what a distribution wants before a variable that is meant for its containerd alone."""

    name: str
    pid: str
    stops_containers: bool
    drop_ins: str
    prefix: str = ""
    is_server: bool = False

    def environment(self) -> dict[str, str]:
        try:
            entries = Path("/proc", self.pid, "environ").read_text(errors="replace").split("\0")
        except OSError as error:
            raise StopError(
                Finding("runtime-config-failed", f"cannot look at {self.name}", "run with become: true", [str(error)])
            ) from error
        return {key: value for key, _, value in (entry.partition("=") for entry in entries)}


def find(runtime: str) -> Unit:
    platform = platforms.detect(Path("/")) if runtime == CONTAINERD else platforms.STANDARD
    names = [f"{name}.service" for name in platform.units] or NAMES[runtime]
    for name in names:
        state = systemd.show(name, "Id", "MainPID", "KillMode", "DropInPaths")
        if state.get("MainPID", "0") != "0":
            stops = (
                _docker_would_stop()
                if runtime == DOCKER
                else runtime != CRIO and state["KillMode"] not in ("process", "none")
            )
            server = name in [f"{unit}.service" for unit in platform.units[:1]] and len(platform.units) > 1
            return Unit(state["Id"], state["MainPID"], stops, state["DropInPaths"], platform.variable_prefix, server)
    fix = "start the node's runtime, then run again"
    raise StopError(Finding("runtime-not-found", f"no service named {' or '.join(names)} is running", fix))


def owe_restart(unit: str) -> None:
    _OWED.mkdir(exist_ok=True)
    (_OWED / unit).write_text(_invocation(unit))


def restart_is_owed(unit: str) -> bool:
    """True while the process that runs is the one that ran when its files changed, or none does."""
    return (_OWED / unit).exists() and _invocation(unit) in ("", read(_OWED / unit))


def forget_restart(unit: str) -> None:
    (_OWED / unit).unlink(missing_ok=True)


def _invocation(unit: str) -> str:
    state = systemd.show(unit, "InvocationID", "ActiveState")
    return state.get("InvocationID", "") if state.get("ActiveState") == "active" else ""


def _docker_would_stop() -> bool:
    with contextlib.suppress(docker.DockerError):
        return bool(from_docker_info(docker.call("GET", "/info")).restart_stops_containers)
    return True
