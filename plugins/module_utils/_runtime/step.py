"""One call of `container_toolkit_config` on the host: a read, or the write that the controller worked out."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from .._entry import Call
from .._findings import Finding, StopError, result
from .._host.platforms import STANDARD
from . import config_file, containerd, service


def run(call: Call) -> dict[str, Any]:
    params = call.params
    if params["state"] == "absent" and not _has_journal(params["config_path"]):
        return result([], restarted=False)
    runtime = config_file.open_runtime(params["config_path"])
    if params["state"] == "present" and not os.access(params["runtime_binary"], os.X_OK):
        fix = "install the NVIDIA Container Toolkit on the host, or set runtime_binary"
        raise StopError(Finding("toolkit-missing", f"{params['runtime_binary']} is not there", fix))
    edit = params["_edit"] and json.loads(params["_edit"])
    restart = params["restart"] and bool(edit or service.restart_is_owed(runtime))
    if restart and runtime.restart_stops_containers and not params["allow_disruption"]:
        raise StopError(service.restart_stops_containers())
    if edit:
        backup = None if call.check_mode else config_file.write(runtime, config_file.Edit(**edit), restart)
        return result([], changed=True, restarted=restart, backup_file=backup)
    found = config_file.read(runtime)
    problem = service.restart() if restart and not call.check_mode else ""
    if problem:
        fix = (
            "read `journalctl -u containerd`; the config before our change is in a .bak file beside "
            f"{runtime.config_path}"
        )
        raise StopError(
            Finding("runtime-down", "containerd failed the restart that an earlier run left undone", fix, [problem])
        )
    return result([], changed=restart, restarted=restart, **found)


def _has_journal(config_path: str | None) -> bool:
    found = containerd.locate(Path("/"), STANDARD)
    return bool(found and os.path.exists(config_file.journal(config_path or found.config_path)))
