"""Where each Kubernetes distribution keeps its containerd. A new distribution is one row."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Mapping

from .files import listing, read


@dataclass(frozen=True)
class Platform:
    """`toolkit_env` is what the operator's toolkit needs beyond the socket.

    One of `units` runs containerd (of two, the first is the control plane too),
    and hands it the variables that start with `variable_prefix`.
    `manifests` is the folder that the servers of RKE2 and k3s apply.
    """

    name: str
    config_path: str
    socket: str
    programs: tuple[str, ...] = ()
    generates_config: bool = True
    toolkit_env: Mapping[str, str] = field(default_factory=dict)
    units: tuple[str, ...] = ()
    variable_prefix: str = ""
    static_pods: str = ""
    manifests: str = ""


_K3S_SOCKET = "/run/k3s/containerd/containerd.sock"
_MICROK8S = "/var/snap/microk8s/current/args"

STANDARD = Platform(
    "standard", "/etc/containerd/config.toml", "/run/containerd/containerd.sock", generates_config=False
)
_DISTRIBUTIONS = (
    Platform(
        "rke2",
        "/var/lib/rancher/rke2/agent/etc/containerd/config.toml",
        _K3S_SOCKET,
        ("var/lib/rancher/rke2/bin",),
        units=("rke2-server", "rke2-agent"),
        static_pods="/var/lib/rancher/rke2/agent/pod-manifests",
        manifests="/var/lib/rancher/rke2/server/manifests",
        variable_prefix="CONTAINERD_",
    ),
    Platform(
        "k3s",
        "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
        _K3S_SOCKET,
        ("var/lib/rancher/k3s/data/current/bin",),
        units=("k3s", "k3s-agent"),
        static_pods="/var/lib/rancher/k3s/agent/pod-manifests",
        manifests="/var/lib/rancher/k3s/server/manifests",
        variable_prefix="CONTAINERD_",
    ),
    Platform(
        "microk8s",
        f"{_MICROK8S}/containerd.toml",
        "/var/snap/microk8s/common/run/containerd.sock",
        ("snap/microk8s/current/bin",),
        toolkit_env={
            "CONTAINERD_CONFIG": f"{_MICROK8S}/containerd-template.toml",
            "RUNTIME_CONFIG_SOURCE": f"file={_MICROK8S}/containerd.toml",
        },
        units=("snap.microk8s.daemon-containerd",),
    ),
    Platform(
        "k0s",
        "/etc/k0s/containerd.toml",
        "/run/k0s/containerd.sock",
        ("var/lib/k0s/bin",),
        toolkit_env={"CONTAINERD_CONFIG": "/etc/k0s/containerd.d/nvidia.toml", "CONTAINERD_RUNTIME_CLASS": "nvidia"},
        units=("k0scontroller", "k0sworker"),
        variable_prefix="CONTAINERD_",
    ),
)
PLATFORMS = {platform.name: platform for platform in (*_DISTRIBUTIONS, STANDARD)}


def detect(root: Path) -> Platform:
    """A distribution counts only while its socket is there: an uninstalled one leaves its config behind."""
    for platform in (_moved(root, platform) for platform in _DISTRIBUTIONS):
        if all(os.path.exists(root / path[1:]) for path in (platform.config_path, platform.socket)):
            return platform
    return STANDARD


def _moved(root: Path, platform: Platform) -> Platform:
    """RKE2 and k3s can be given another data-dir."""
    folder = root / "etc/rancher" / platform.name
    settings = "\n".join(map(read, [folder / "config.yaml", *listing(folder / "config.yaml.d")]))
    found = re.findall(r"""(?m)^data-dir:[ \t]*["']?(/[^\s"']+)""", settings)
    if not found:
        return platform
    old, new = f"var/lib/rancher/{platform.name}", found[-1].strip("/")
    config_path, static_pods, manifests, program = (
        path.replace(old, new)
        for path in (platform.config_path, platform.static_pods, platform.manifests, platform.programs[0])
    )
    return replace(platform, config_path=config_path, static_pods=static_pods, manifests=manifests, programs=(program,))
