"""The host's half of a change to containerd's config: a read, or the write that the controller worked out."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._entry import Call
from .._findings import Finding, StopError, result
from .._host import platforms
from .._host.files import beside
from .._host.model import Runtime
from . import containerd, service, units
from .containerd import SERVICE, Containerd
from .transaction import Transaction, failed, journal, text_of

_IMPORTS = re.compile(r"^imports = \[(.*?)\]$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Edit:
    """`was` is the digest of the old text. `handlers` and `default` are what containerd must read afterwards.

    `undo` is for the journal, or None once the state before our first change is back. No `content` removes the file.
    """

    path: str
    content: str | None
    was: str
    handlers: dict[str, str]
    default: str | None
    undo: dict[str, Any] | None = None


def digest(text: str | None) -> str:
    return hashlib.sha256((text or "").encode()).hexdigest()


def run(call: Call) -> dict[str, Any]:
    params = call.params
    found = containerd.locate(Path("/"), platforms.STANDARD)
    runtime = found and replace(found, config_path=params["config_path"] or found.config_path)
    if params["state"] == "absent" and not (
        runtime and (os.path.exists(journal(runtime.config_path)) or units.restart_is_owed(SERVICE))
    ):
        return result([], restarted=False)
    if runtime is None:
        raise StopError(
            Finding(
                "runtime-not-found", "containerd is not installed", "install it, and join the host to the cluster first"
            )
        )
    edit = params["_edit"] and Edit(**json.loads(params["_edit"]))
    restart = params["restart"] and bool(edit or units.restart_is_owed(SERVICE))
    if restart and runtime.restart_stops_containers and not params["allow_disruption"]:
        raise StopError(service.restart_stops_containers())
    if edit:
        backups = [] if call.check_mode else _write(runtime, edit, restart)
        return result([], changed=True, restarted=restart, path=edit.path, backup_file=next(iter(backups), None))
    files = read(runtime)
    problem = service.restart() if restart and not call.check_mode else ""
    if problem:
        fix = (
            "read `journalctl -u containerd`; the config before our change is in a .bak file beside "
            f"{runtime.config_path}"
        )
        raise StopError(
            Finding("runtime-down", "containerd failed the restart that an earlier run left undone", fix, [problem])
        )
    return result([], changed=restart, restarted=restart, **files)


def read(runtime: Containerd) -> dict[str, Any]:
    """The main file, then its imports, and containerd's reading of them all."""
    main = text_of(runtime.config_path)
    dump = runtime.dump()
    if dump.error:
        raise StopError(config_invalid(runtime.config_path, dump.error))
    listed = _IMPORTS.search(dump.output)
    folder = os.path.dirname(runtime.config_path)
    patterns = re.findall(r"""["'](.+?)["']""", listed[1]) if listed else []
    imported = {path for pattern in patterns for path in glob.glob(os.path.join(folder, pattern))}
    files = [[path, text_of(path)] for path in sorted(imported - {runtime.config_path})]
    undo = json.loads(text_of(journal(runtime.config_path)) or "null")
    return {"files": [[runtime.config_path, main], *files], "dump": dump.output, "undo": undo}


def config_invalid(path: str | None, error: str) -> Finding:
    fix = "correct the file: the runtime would not start with it either"
    return Finding("runtime-config-invalid", f"the runtime cannot read {path}", fix, [error.splitlines()[-1]])


def _write(runtime: Containerd, edit: Edit, restart: bool) -> list[str]:
    """Return the backups. Any failure leaves the old file in place, and containerd running on it."""
    path, notes = Path(edit.path), journal(runtime.config_path)
    # The journal is there before the change, and goes after it.
    texts = {notes: json.dumps(edit.undo), path: edit.content} if edit.undo else {path: edit.content, notes: None}
    change = Transaction(texts, theirs=(path,), private=(notes,))
    if digest(change.before[path]) != edit.was:
        raise failed(path, "another program changed the file meanwhile")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with beside(path.resolve(), edit.content or "") as candidate:
            refused = runtime.dump(str(candidate)).error
        if not refused:
            units.owe_restart(SERVICE)
    except OSError as error:
        raise failed(path, str(error)) from error
    if refused:
        raise failed(path, f"containerd refuses the new file: {refused}")
    restarted = []

    def activate() -> str:
        problem = _not_as_expected(runtime, edit)
        restarted.append(restart and not problem)
        return service.restart() if restarted[0] else problem

    def revert() -> str:
        units.forget_restart(SERVICE)
        return service.restart() if restarted[0] else ""

    change.commit(SERVICE, activate, revert)
    return change.backups


def _not_as_expected(runtime: Containerd, edit: Edit) -> str:
    dump, view = runtime.dump(), Runtime()
    containerd.read_dump(dump.output, view)
    if dump.error or (view.handlers, view.default) == (edit.handlers, edit.default):
        return dump.error
    return f"with the new file, containerd reads the handlers {view.handlers} and the default {view.default}"
