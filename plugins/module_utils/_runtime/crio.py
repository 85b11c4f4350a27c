"""The NVIDIA runtime in CRI-O: a drop-in of our own, so that no file of the user's is touched."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from .._command import execute
from .._entry import Call
from .._findings import StopError, result
from .._host.files import find_program
from .._host.kubelet import CRIO
from . import service, units, view
from .config_file import config_invalid
from .containerd import HANDLER
from .transaction import Transaction, failed, text_of

_HEADER = "# Written by gpuops.bringup.\n"
_NOT_COPIED = re.compile(
    r"(?m)^(runtime_(path|type|root|config_path)|inherit_default_runtime|platform_runtime_paths) = .*\n"
)


def run(call: Call) -> dict[str, Any]:
    params = call.params
    path, binary = Path(params["config_path"] or view.CRIO_DROP_IN), params["runtime_binary"]
    old, present = text_of(path), params["state"] == "present"
    if old and not old.startswith(_HEADER.strip()):
        raise failed(path, "for CRI-O, config_path names a drop-in of our own, and this file is someone else's")
    running = view.crio(Path("/"))
    if running.error and present:
        raise StopError(config_invalid("/etc/crio", running.error))
    as_default = params["set_as_default"] or "default_runtime" in (old or "").replace("inherit_default_runtime", "")
    done = running.handlers.get(HANDLER) == binary and (running.default == HANDLER or not as_default)
    change = Transaction(
        {path: None if not present else old if done else drop_in(_model(running.default), binary, as_default)}
    )
    owed = any(map(units.restart_is_owed, units.NAMES[CRIO]))
    unit = units.find(CRIO).name if params["restart"] and (change.changed or owed) else None

    def activate() -> str:
        now = view.crio(Path("/"))
        wrong = present and now.version and not params["config_path"] and now.handlers.get(HANDLER) != binary
        return (
            now.error or ("a later drop-in overrides ours" if wrong else "") or (service.restart(unit) if unit else "")
        )

    if not call.check_mode and (change.changed or unit):
        units.owe_restart(unit or units.NAMES[CRIO][0])
        change.commit(unit or CRIO, activate, lambda: service.restart(unit) if unit else "")
    return result([], changed=bool(change.changed or unit), restarted=bool(unit), path=str(path), diff=change.diffs())


def drop_in(model: str, binary: str, as_default: bool) -> str:
    """`model` is the default runtime's table, which says where the monitor is."""
    default = f'[crio.runtime]\ndefault_runtime = "{HANDLER}"\n\n' if as_default else ""
    own = f'runtime_path = {json.dumps(binary)}\nruntime_type = "oci"\n'
    return f"{_HEADER}{default}[crio.runtime.runtimes.{HANDLER}]\n{own}{_NOT_COPIED.sub('', model)}"


def _model(default: str | None) -> str:
    program = find_program(Path("/"), "crio")
    tables = view.crio_tables(execute(str(program), "config").output) if program else {}
    return next(
        (
            tables[name]
            for name in (default, "crun", "runc")
            if 'runtime_type = "vm"' not in tables.get(name or "", 'runtime_type = "vm"') and name
        ),
        "",
    )
