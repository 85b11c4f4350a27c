"""What the kubelet's own settings say: its runtime, and where its static pods are."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from . import systemd
from .files import read, under
from .platforms import Platform

CONTAINERD, DOCKER, CRIO = "containerd", "docker", "crio"
_SOCKETS = (
    "/run/cri-dockerd.sock",
    "/run/k3s/cri-dockerd/cri-dockerd.sock",
    "/run/dockershim.sock",
    "/run/crio/crio.sock",
)


@dataclass(frozen=True)
class Kubelet:
    socket: str
    static_pods: str
    cgroup_driver: str | None

    @property
    def runtime(self) -> str:
        return DOCKER if "docker" in Path(self.socket).name else CRIO if "crio" in self.socket else CONTAINERD


def observe(root: Path, platform: Platform) -> Kubelet:
    pid = (
        systemd.show("kubelet.service", "MainPID").get("MainPID", "0")
        if root == Path("/") and not platform.units
        else "0"
    )
    flags = read(Path("/proc", pid, "cmdline")).replace("\0", " ")

    def setting(flag: str, key: str = "") -> str | None:
        found = re.search(rf"\s--{flag}[= ](\S+)", flags) or (
            key and re.search(rf"""(?m)^\W*{key}"?:[ \t]*["']?([^\s"',]+)""", config)
        )
        return found[1].replace("unix://", "").replace("/var/run/", "/run/") if found else None

    config = read(under(root, setting("config") or "/var/lib/kubelet/config.yaml"))
    socket = setting("container-runtime-endpoint", "containerRuntimeEndpoint")
    if socket is None and not flags:  # A kubelet that runs, and names none, uses containerd's.
        socket = next(
            (
                path
                for path in _SOCKETS
                if (not platform.units or "/k3s/" in path) and os.path.exists(under(root, path))
            ),
            None,
        )
    return Kubelet(
        socket or platform.socket,
        platform.static_pods or setting("pod-manifest-path", "staticPodPath") or "/etc/kubernetes/manifests",
        setting("cgroup-driver", "cgroupDriver"),
    )
