"""The runtime that the kubelet uses, as it sees its own config."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any, Mapping

from .._command import execute
from .._host import docker, systemd
from .._host.files import OWED_FOLDER, SETTINGS_DIGEST, SETTINGS_FOLDER, find_program, listing, pairs, read, under
from .._host.kubelet import CONTAINERD, CRIO, DOCKER, Kubelet
from .._host.model import Runtime
from .._host.platforms import Platform
from . import containerd

DOCKER_CONFIG = "/etc/docker/daemon.json"
CRIO_DROP_IN = "/etc/crio/crio.conf.d/99-gpuops-bringup.conf"
_CRIO_TABLE = re.compile(r"^\[crio\.runtime\.runtimes\.(\S+)\]\n(.*?)(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_MANAGERS = re.compile(r"(?im)^\s*#.*?(ansible|puppet|chef|salt)")


def observe(root: Path, platform: Platform, kubelet: Kubelet) -> Runtime:
    if kubelet.runtime == CONTAINERD:
        runtime = containerd.observe(root, platform)
        runtime.full_template = next((str(path) for path in full_templates(root, platform)), None)
    else:
        runtime = _docker(root) if kubelet.runtime == DOCKER else crio(root)
    runtime.socket = kubelet.socket if runtime.name else None
    runtime.has_our_proxy = os.path.exists(under(root, SETTINGS_FOLDER))
    runtime.proxy_settings = pairs(read(under(root, SETTINGS_FOLDER) / "runtime.env")).get(SETTINGS_DIGEST)
    runtime.kubelet_cgroup_driver = kubelet.cgroup_driver
    runtime.restart_owed = bool(listing(under(root, OWED_FOLDER)))
    runtime.managed_by = (
        None if platform.generates_config or runtime.name == CRIO else manager(root, runtime.config_path)
    )
    return runtime


def manager(root: Path, config_path: str | None) -> str | None:
    """The tool that will write this file anew."""
    if os.path.exists(root / "etc/kubernetes/kubelet.env") and os.path.exists(
        root / "etc/kubernetes/kubelet-config.yaml"
    ):
        return "Kubespray"
    if os.path.exists(root / "opt/kops/conf"):
        return "kOps"
    header = "\n".join(read(under(root, config_path)).splitlines()[:5]) if config_path else ""
    found = _MANAGERS.search(header) if re.search("(?i)managed|generated|do not edit", header) else None
    return found[1].capitalize() if found else None


def full_templates(root: Path, platform: Platform) -> list[Path]:
    """The template in use, if it neither extends the distribution's own nor lists the runtimes that were detected."""
    folder = under(root, platform.config_path).parent
    names = [file.name for file in listing(folder)] if platform.manifests else []
    used = [folder / name for name in ("config-v3.toml.tmpl", "config.toml.tmpl") if name in names][:1]
    return [path for path in used if not re.search(r'template\s+"base"|\.ExtraRuntimes', read(path))]


def docker_config_path() -> str:
    flag = re.search(
        r"--config-file[= ](\S+)",
        " ".join(systemd.show(unit, "ExecStart").get("ExecStart", "") for unit in docker.UNITS),
    )
    return flag[1] if flag else DOCKER_CONFIG


def from_docker_info(info: Mapping[str, Any]) -> Runtime:
    paths = {name: entry.get("path", "") for name, entry in info["Runtimes"].items()}
    handlers = {name: shutil.which(path) or path for name, path in paths.items()}
    stops = bool(info["ContainersRunning"] and not info["LiveRestoreEnabled"])
    runtime = Runtime(
        DOCKER, info["ServerVersion"], None, None, handlers, info["DefaultRuntime"], False, stops, unit=docker.UNITS[0]
    )
    runtime.systemd_cgroup = list(handlers) if info["CgroupDriver"] == "systemd" else []
    return runtime


def crio(root: Path) -> Runtime:
    program = find_program(root, "crio")
    if program is None or root != Path("/"):
        return Runtime(CRIO, config_path=CRIO_DROP_IN, cdi=True)
    version, config = (
        re.search(r"\d+\.\d+\.\d+", execute(str(program), "--version").output),
        execute(str(program), "config"),
    )
    runtime = Runtime(
        CRIO,
        version[0] if version else None,
        CRIO_DROP_IN,
        cdi=True,
        restart_stops_containers=False,
        unit="crio.service",
    )
    runtime.error = config.error or None
    runtime.default = next(iter(re.findall(r'(?m)^(?:# )?default_runtime = "(.*)"', config.output)), None)
    for name, table in crio_tables(config.output).items():
        runtime.handlers[name] = next(iter(re.findall(r'(?m)^runtime_path = "(.+)"', table)), name)
    return runtime


def crio_tables(config: str) -> dict[str, str]:
    """`crio config` comments out what is at its default, so these are the tables that someone wrote."""
    lines = "".join(f"{line}\n" for line in config.splitlines() if line.strip() and not line.startswith("#"))
    return dict(_CRIO_TABLE.findall(lines))


def _docker(root: Path) -> Runtime:
    try:
        runtime = (
            from_docker_info(docker.call("GET", "/info"))
            if root == Path("/") and docker.is_running()
            else Runtime(DOCKER, cdi=False)
        )
    except docker.DockerError:
        runtime = Runtime(DOCKER, cdi=False)
    runtime.config_path = docker_config_path() if root == Path("/") else DOCKER_CONFIG
    return runtime
