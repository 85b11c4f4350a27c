"""The NVIDIA runtime in Docker's daemon.json."""

from __future__ import annotations

import json
import re
import shutil
import time
from pathlib import Path
from typing import Any, Callable

from .._entry import Call
from .._findings import StopError, result
from .._host import docker, systemd
from .._host.kubelet import DOCKER
from .._host.model import Runtime
from .._nesting import load_json
from . import service, units, view
from .config_file import config_invalid, digest
from .containerd import HANDLER
from .transaction import Transaction, journal, text_of

_DEFAULT = "default-runtime"
_BOM = "\ufeff"
_RELOAD_SECONDS = 10


def run(call: Call) -> dict[str, Any]:
    params = call.params
    path = Path(params["config_path"] or view.docker_config_path())
    notes = journal(path)
    text, undo = text_of(path), json.loads(text_of(notes) or "null")
    present = params["state"] == "present"
    if not (present or undo):
        return result([], restarted=False)
    new, undo = (
        add(path, text, undo, params["runtime_binary"], params["set_as_default"])
        if present
        else (remove(path, text, undo), undo)
    )
    change = Transaction({notes: json.dumps(undo) if undo else None, path: new}, theirs=(path,), private=(notes,))
    config = parse(path, new)
    unit = units.find(DOCKER) if params["restart"] and docker.is_running() else None
    # A reload stops nothing, but Docker forgets a runtime or a default only when it starts.
    due = unit is not None and not _agrees(config, _running(), exactly=not present)
    if unit and due and not present and unit.stops_containers and not params["allow_disruption"]:
        raise StopError(service.restart_stops_containers(unit.name))
    if not call.check_mode:

        def activate() -> str:
            if not (unit and due):
                return ""
            return _reload(unit.name, lambda: _agrees(config, _running())) if present else service.restart(unit.name)

        change.commit(unit.name if unit else DOCKER, activate, lambda: "" if present else activate())
        if not present:
            notes.unlink()
    outcome = {
        "restarted": due and not present,
        "reloaded": due and present,
        "path": str(path),
        "backup_file": next(iter(change.backups), None),
    }
    return result([], changed=bool(change.changed or due), diff=change.diffs(), **outcome)


def parse(path: Path, text: str | None) -> dict[str, Any]:
    try:
        config = load_json((text or "").lstrip(_BOM).rstrip() or "{}")
    except ValueError as error:
        raise StopError(config_invalid(str(path), str(error))) from error
    if not (
        isinstance(config, dict)
        and isinstance(config.get("runtimes") or {}, dict)
        and isinstance(_entry(config) or {}, dict)
    ):
        raise StopError(config_invalid(str(path), "it, its runtimes, and each of those must be an object"))
    return config


def add(
    path: Path, text: str | None, undo: dict[str, Any] | None, binary: str, as_default: bool
) -> tuple[str | None, dict[str, Any] | None]:
    """Return the new text, and the journal."""
    old = parse(path, text)
    new = dict(old)
    if _program(old) != binary:
        new["runtimes"] = {**(old.get("runtimes") or {}), HANDLER: {**(_entry(old) or {}), "path": binary}}
    if as_default:
        new[_DEFAULT] = HANDLER
    if new == old:
        return text, undo
    written = _like(text, new)
    undo = undo or {"format": 1, "entry": _entry(old), "default": old.get(_DEFAULT), "original": text, "written": None}
    return written, {
        **undo,
        "written": digest(written) if digest(text) in (undo["written"], digest(undo["original"])) else None,
    }


def remove(path: Path, text: str | None, undo: dict[str, Any]) -> str | None:
    """The first text comes back, unless someone has changed the file since."""
    if digest(text) in (undo["written"], digest(undo["original"])):
        original: str | None = undo["original"]
        return original
    config = parse(path, text)
    runtimes = {**(config.get("runtimes") or {}), HANDLER: undo["entry"]}
    config["runtimes"] = {name: entry for name, entry in runtimes.items() if entry is not None} or None
    if config.get(_DEFAULT) == HANDLER:
        config[_DEFAULT] = undo["default"]
    return _like(
        text, {key: value for key, value in config.items() if value is not None or key not in ("runtimes", _DEFAULT)}
    )


def _like(text: str | None, config: dict[str, Any]) -> str:
    """With the indent and the line endings of the old text."""
    old = text or ""
    indent = re.search(r'\n([ \t]+)"', old)
    new = json.dumps(config, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return _BOM * old.startswith(_BOM) + (new.replace("\n", "\r\n") if "\r\n" in old else new)


def _entry(config: dict[str, Any]) -> Any:
    return (config.get("runtimes") or {}).get(HANDLER)


def _program(config: dict[str, Any]) -> str | None:
    name = (_entry(config) or {}).get("path")
    return (shutil.which(name) or name) if isinstance(name, str) else None


def _running() -> Runtime:
    try:
        return view.from_docker_info(docker.call("GET", "/info"))
    except docker.DockerError:
        return Runtime()


def _agrees(config: dict[str, Any], running: Runtime, *, exactly: bool = False) -> bool:
    wants_default, is_default = config.get(_DEFAULT) == HANDLER, running.default == HANDLER
    return running.handlers.get(HANDLER) == _program(config) and (
        is_default == wants_default or (is_default and not exactly)
    )


def _reload(unit: str, done: Callable[[], bool]) -> str:
    problem = systemd.control("kill", unit, "--signal=HUP", "--kill-who=main").error
    deadline = time.monotonic() + _RELOAD_SECONDS
    while not (problem or done()):
        if time.monotonic() > deadline:
            return f"Docker did not take it up; `journalctl -u {unit}` says why, such as a key that is also a flag"
        time.sleep(0.05)  # Docker gives no sign of a reload.
    return problem
