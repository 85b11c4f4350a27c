"""Restart a runtime, and see that it is back."""

from __future__ import annotations

import time
from pathlib import Path

from .._command import execute
from .._findings import Finding
from .._host import platforms, systemd
from .._host.files import find_program
from . import units
from .containerd import SERVICE, Containerd, locate

_CRI_SECONDS = 30


def restart(unit: str = SERVICE) -> str:
    """Return what is wrong, or nothing if the runtime is back and serves the kubelet."""
    for _ in range(2 if unit == SERVICE else 1):  # On a new node, the operator's toolkit can signal it just then.
        systemd.control("reset-failed", unit)
        problem = systemd.control("restart", unit).error or (_cri_problem() if unit == SERVICE else "")
        if not problem:
            units.forget_restart(unit)
            return ""
    return f"{unit} did not come back: {problem}"


def restart_stops_containers(unit: str = SERVICE, *pods: str) -> Finding:
    setting = "live-restore" if "docker" in unit else "KillMode=process"
    return Finding(
        "runtime-restart-disruptive",
        f"restarting {unit} would stop every container on the node",
        f"set {setting} for it; or set gpu_allow_disruption: true, which interrupts this work",
        [f"{unit} runs without {setting}", *(f"pod {pod}" for pod in pods)],
    )


def _cri_problem() -> str:
    """containerd stays up when its CRI plugin refuses the config, so its service alone proves nothing."""
    runtime = locate(Path("/"), platforms.STANDARD)
    if runtime is None or not systemd.is_active(SERVICE):
        return f"{SERVICE} is not active"
    ctr = find_program(Path("/"), "ctr", str(Path(runtime.binary).parent))
    if ctr is None:
        return ""
    deadline = time.monotonic() + _CRI_SECONDS
    while True:
        plugins = execute(str(ctr), "--address", _socket(runtime), "plugins", "list")
        if not plugins.error or time.monotonic() > deadline:
            break
        time.sleep(0.1)  # A unit of Type=simple is active before its socket is.
    rows = map(str.split, plugins.output.splitlines())
    failed = any(row[-1:] == ["error"] and (row[1] == "cri" or ".cri." in row[0]) for row in rows)
    return "its CRI plugin failed to load" if failed else plugins.error


def _socket(runtime: Containerd) -> str:
    after_table = runtime.dump().output.partition("[grpc]")[2].split()
    return after_table[2].strip("\"'") if after_table[:1] == ["address"] else platforms.STANDARD.socket
