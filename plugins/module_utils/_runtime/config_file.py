"""The host's half of a config change: read the files, then write one, check it and restart, or undo it."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._findings import Finding, StopError
from .._host import platforms
from .._host.files import beside, replace_file
from .._host.model import Runtime
from . import containerd, service

_MAX_BYTES = 1024 * 1024
_IMPORTS = re.compile(r"^imports = \[(.*?)\]$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Edit:
    """`was` is the digest of the old text. `handlers` and `default` are what containerd must read afterwards.

    `undo` is what the journal is to say of the state before our first change, or None once that state is back.
    """

    path: str
    content: str
    was: str
    handlers: dict[str, str]
    default: str | None
    undo: dict[str, Any] | None = None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def open_runtime(config_path: str | None) -> containerd.Containerd:
    platform = platforms.detect(Path("/"))
    if platform.generates_config and config_path in (None, platform.config_path):
        summary = f"{platform.name} generates {platform.config_path}, so an edit would be lost"
        raise StopError(
            Finding(
                "runtime-config-generated",
                summary,
                f"restart {platform.name} so that it finds the NVIDIA runtime, or use its config template",
            )
        )
    found = containerd.locate(Path("/"), platforms.STANDARD)
    if found is None:
        raise StopError(
            Finding(
                "runtime-not-found", "containerd is not installed", "install it, and join the host to the cluster first"
            )
        )
    return replace(found, config_path=config_path or found.config_path)


def read(runtime: containerd.Containerd) -> dict[str, Any]:
    """The main file, then its imports in the order of loading, and containerd's reading of them all."""
    main = _text(runtime.config_path)
    dump = runtime.dump()
    if dump.error:
        raise StopError(config_invalid(runtime.config_path, dump.error))
    listed = _IMPORTS.search(dump.output)
    folder = os.path.dirname(runtime.config_path)
    patterns = re.findall(r"""["'](.+?)["']""", listed[1]) if listed else []
    imported = {path for pattern in patterns for path in glob.glob(os.path.join(folder, pattern))}
    files = [[path, _text(path)] for path in sorted(imported - {runtime.config_path})]
    return {
        "files": [[runtime.config_path, main], *files],
        "dump": dump.output,
        "undo": json.loads(_text(str(journal(runtime.config_path))) or "null"),
    }


def journal(config_path: str) -> Path:
    """Beside the config, under a name that no import matches."""
    path = Path(config_path)
    return path.with_name(f".{path.name}.gpuops-bringup.json")


def config_invalid(path: str | None, error: str) -> Finding:
    fix = "correct the file: containerd would not start with it either"
    return Finding("runtime-config-invalid", f"containerd cannot read {path}", fix, [error.splitlines()[-1]])


def write(runtime: containerd.Containerd, edit: Edit, restart: bool) -> str | None:
    """Return the backup's path. Any failure leaves the old file in place, and containerd running on it."""
    path = Path(edit.path).resolve()  # A symlink stays one.
    old = _text(edit.path) if path.exists() else None
    if digest(old or "") != edit.was:
        raise _failed(edit.path, "another program changed the file meanwhile")
    notes = journal(runtime.config_path)
    had_notes = notes.exists()
    backup = None if old is None else f"{path}.{time.strftime('%Y%m%dT%H%M%S')}.{edit.was[:8]}.bak"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with beside(path, edit.content) as candidate:
            refused = runtime.dump(str(candidate)).error
            if refused:
                raise _failed(edit.path, f"containerd refuses the new file: {refused}")
            if backup:
                with beside(path, old or "") as copy:
                    copy.replace(backup)
            if edit.undo:
                replace_file(notes, json.dumps({"format": 1, **edit.undo}))
            service.owe_restart(runtime)
            candidate.replace(path)
    except OSError as error:
        raise _failed(edit.path, str(error)) from error
    problem = _not_as_expected(runtime, edit)
    restarting = restart and not problem
    problem = service.restart() if restarting else problem
    if problem:
        if backup:
            Path(backup).replace(path)
        else:
            path.unlink()
        if not had_notes:
            notes.unlink(missing_ok=True)
        down = service.restart() if restarting else ""
        service.forget_restart()
        if down:
            summary = "containerd is down, and did not start with its old config either"
            raise StopError(
                Finding("runtime-down", summary, "read `journalctl -u containerd` on the host, now", [down])
            )
        raise _failed(edit.path, problem)
    if not edit.undo:
        notes.unlink(missing_ok=True)
    return backup


def _not_as_expected(runtime: containerd.Containerd, edit: Edit) -> str:
    dump, view = runtime.dump(), Runtime()
    containerd.read_dump(dump.output, view)
    if dump.error or (view.handlers, view.default) == (edit.handlers, edit.default):
        return dump.error
    return f"with the new file, containerd reads the handlers {view.handlers} and the default {view.default}"


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise _failed(path, "the file is larger than 1 MiB")
        return data.decode()
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeDecodeError) as error:
        raise _failed(path, str(error)) from error


def _failed(path: str, reason: str) -> StopError:
    fix = "clear the cause and run again (this needs become: true); the file is as it was"
    return StopError(Finding("runtime-config-failed", f"could not configure containerd in {path}", fix, [reason]))
