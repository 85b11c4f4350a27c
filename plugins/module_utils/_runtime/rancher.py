"""The NVIDIA runtime in RKE2 and k3s, which generate containerd's config and detect the runtime as they start."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from .._entry import Call
from .._findings import WARNING, Finding, StopError, result
from .._host import systemd
from .._host.kubelet import CONTAINERD
from .._host.model import Runtime
from .._host.platforms import Platform
from . import containerd, service, units, view
from .containerd import HANDLER
from .transaction import Transaction, text_of

_BEGIN, _END = "# BEGIN gpuops.bringup", "# END gpuops.bringup"
_BLOCK = re.compile(rf"\r?\n{_BEGIN}\r?\n.*?{_END}\r?\n", re.DOTALL)
_PLUGINS = {1: "cri", 2: '"io.containerd.grpc.v1.cri"'}
_DEFAULT = f"# Written by gpuops.bringup.\ndefault-runtime: {HANDLER}\n"


def run(call: Call, platform: Platform) -> dict[str, Any]:
    params, unit = call.params, units.find(CONTAINERD)
    present, binary = params["state"] == "present", params["runtime_binary"]
    drop_in = Path("/etc/rancher", platform.name, "config.yaml.d/zz-gpuops-bringup.yaml")
    variables = Path("/etc/default", unit.name.rpartition(".")[0])  # Their units read it, with no daemon-reload.
    template = next(iter(view.full_templates(Path("/"), platform)), None)
    running = containerd.observe(Path("/"), platform)
    fixed = template is not None and ".DefaultRuntime" not in (text_of(template) or "")
    as_default = params["set_as_default"] and not fixed
    texts: dict[Path, str | None] = {}
    if not present:
        texts = {drop_in: None, **{path: _with_block(path, "") for path in (variables, template) if path}}
    elif HANDLER not in running.handlers:
        search_path = unit.environment().get("PATH", "")
        if os.path.dirname(binary) not in search_path.split(":"):
            texts[variables] = _with_block(variables, f"PATH={search_path}:{os.path.dirname(binary)}\n")
        if template:
            texts[template] = _with_block(template, _handler(running, binary))
    if present and as_default and running.default != HANDLER:
        texts[drop_in] = _DEFAULT
    change = Transaction(texts, theirs=tuple(filter(None, (variables, template))))

    def lacking(runtime: Runtime) -> bool:
        return present and (HANDLER not in runtime.handlers or (as_default and runtime.default != HANDLER))

    restart = params["restart"] and bool(change.changed or lacking(running) or units.restart_is_owed(unit.name))
    if restart and unit.stops_containers and not params["allow_disruption"]:
        raise StopError(service.restart_stops_containers(unit.name))
    if restart and unit.is_server and not (call.check_mode or params["_turn"]):
        return units.NEEDS_TURN

    def activate() -> str:
        problem = service.restart(unit.name) if restart else ""
        missed = restart and not problem and lacking(containerd.observe(Path("/"), platform))
        return f"{platform.name} started, and {platform.config_path} is still without the change" if missed else problem

    if not call.check_mode and (change.changed or restart):
        units.owe_restart(unit.name)
        change.commit(unit.name, activate, lambda: service.restart(unit.name) if change.changed else _down(unit.name))
    findings = (
        [_fixed_default(template)]
        if present and params["set_as_default"] and fixed and running.default != HANDLER
        else []
    )
    return result(findings, changed=bool(change.changed or restart), restarted=restart, diff=change.diffs())


def _down(unit: str) -> str:
    return "" if systemd.is_active(unit) else f"{unit} is not active"


def _with_block(path: Path, block: str) -> str | None:
    """The file with our block at its end, or without it. A file that held nothing else goes."""
    old = text_of(path)
    rest = _BLOCK.sub("", old or "")
    added = f"\n{_BEGIN}\n{block}{_END}\n" if block else ""
    new = rest + (added.replace("\n", "\r\n") if "\r\n" in rest else added)
    return new if new or old == "" else None


def _handler(running: Runtime, binary: str) -> str:
    plugin = _PLUGINS.get(running.config_version or 1, '"io.containerd.cri.v1.runtime"')
    table = f"plugins.{plugin}.containerd.runtimes.{HANDLER}"
    cgroup = json.dumps(running.default in running.systemd_cgroup)
    options = f"[{table}.options]\n  BinaryName = {json.dumps(binary)}\n  SystemdCgroup = {cgroup}\n"
    return f'[{table}]\n  runtime_type = "io.containerd.runc.v2"\n{options}'


def _fixed_default(template: Path | None) -> Finding:
    summary = f"{template} takes no default runtime, so GPU pods need runtimeClassName: nvidia"
    return Finding(
        "runtime-default-not-set",
        summary,
        'start the template with {{ template "base" . }}, and keep only your additions',
        severity=WARNING,
    )
