"""A snapshot on disk, with its secrets removed; or what `kubectl get` printed."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Mapping
from urllib.parse import quote

from .._cluster.objects import Obj, annotations_of, name_of, namespace_of
from .._core.redact import redact, redact_text
from .._findings import Finding, StopError
from .._host.model import HostFacts
from .._nesting import load_json
from .._values.files import UnreadableError, parse
from .snapshot import LOG_BYTES, Snapshot

_FORMAT, _NOTES = 1, "gpuops.bringup/bundle"
_MAX_BYTES, _MAX_ITEMS = 256 * 1024 * 1024, 20_000_000
_KEPT_NOTES = ("meta.helm.sh/", "gpuops.bringup/", "deprecated.daemonset.", "nvidia.com/")


def save(folder: Path, snapshot: Snapshot, logs: Mapping[tuple[str, str, str], str]) -> None:
    """`logs` are by namespace, pod and container."""
    notes = {
        "format": _FORMAT,
        "now": snapshot.now,
        "absent": sorted(snapshot.absent),
        "unread": snapshot.unread,
        "kinds": sorted(snapshot.objects),
    }
    items = [_without_secrets({**item, "kind": kind}) for kind, found in snapshot.objects.items() for item in found]
    files = {
        folder / "objects.json": json.dumps(
            {
                "apiVersion": "v1",
                "kind": "List",
                "metadata": {"annotations": {_NOTES: json.dumps(notes)}},
                "items": items,
            }
        )
    }
    files.update({_log_file(folder, *place): redact_text(text) for place, text in logs.items() if text})
    files.update(
        {
            folder / "hosts" / f"{quote(name, safe='')}.json": json.dumps(redact(asdict(facts)))
            for name, facts in snapshot.hosts.items()
        }
    )
    try:
        if (folder / "objects.json").exists():  # An earlier bundle's logs and facts must not pass for this one's.
            for stale in (*folder.glob("logs/*/*/*.log"), *folder.glob("hosts/*.json")):
                stale.unlink()
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise StopError(
            Finding(
                "bundle-invalid", f"cannot write the bundle {folder}", "name a folder that can be written", [str(error)]
            )
        ) from error


def load(path: Path) -> Snapshot:
    folder = path if path.is_dir() else path.parent if path.name == "objects.json" else None
    try:
        documents = _documents(path / "objects.json" if path.is_dir() else path)
        notes = json.loads(annotations_of({"metadata": {}, **documents[0]}).get(_NOTES, "{}")) if documents else {}
        if notes.get("format", _FORMAT) > _FORMAT:
            raise UnreadableError("a later version of this collection wrote it")
        objects: dict[str, list[Obj]] = {kind: [] for kind in notes.get("kinds", ())}
        for document in documents:
            for item in document.get("items", [document]):
                kind = item.get("kind") or document["kind"][: -len("List")]
                metadata = {"uid": f"{kind}/{namespace_of(item)}/{name_of(item)}", **item["metadata"]}
                objects.setdefault(kind, []).append({"spec": {}, "status": {}, **item, "metadata": metadata})
        files = folder.glob("hosts/*.json") if folder else ()
        hosts = {file.stem: HostFacts.from_dict(_documents(file)[0]) for file in files}
    except (OSError, ValueError, RecursionError, UnreadableError) as error:
        raise invalid(path, str(error)) from error
    except (AttributeError, KeyError, TypeError) as error:
        raise invalid(path, f"it does not hold Kubernetes objects and host facts: {error!r}") from error
    if not objects:
        raise invalid(path, "it holds no objects")

    def log(pod: Obj, status: Obj) -> str:
        names = (log_name(status), status["name"]) if folder else ()
        files = (_log_file(folder or path, namespace_of(pod), name_of(pod), name) for name in names)
        file = next(filter(Path.is_file, files), None)
        if file is None:
            return ""
        with file.open("rb") as stream:
            stream.seek(max(file.stat().st_size - LOG_BYTES, 0))
            return stream.read().decode("utf-8-sig", "replace")

    return Snapshot(
        objects,
        log,
        hosts=hosts,
        absent=notes.get("absent", ()),
        unread=notes.get("unread", []),
        now=notes.get("now"),
        partial=not notes,
    )


def log_name(status: Obj) -> str:
    return str(status["name"]) + ".previous" * bool(status.get("previous"))


def invalid(path: Path, reason: str) -> StopError:
    fix = "give a bundle's folder, or a file from `kubectl get nodes,clusterpolicies,daemonsets,pods,events -A -o json`"
    return StopError(Finding("bundle-invalid", f"cannot read the bundle {path}", fix, [reason]))


def _documents(file: Path) -> list[Any]:
    with file.open("rb") as stream:  # A pipe has no size to ask for.
        data = stream.read(_MAX_BYTES + 1) if file.stat().st_size <= _MAX_BYTES else None
    if data is None or len(data) > _MAX_BYTES:
        raise UnreadableError("it is larger than 256 MiB")
    return [load_json(data)] if file.suffix == ".json" else parse(data, _MAX_ITEMS).documents


def _log_file(folder: Path, namespace: str, pod: str, container: str) -> Path:
    return folder.joinpath(
        "logs", *(quote(part, safe="").replace("..", "__") for part in (namespace, pod, f"{container}.log"))
    )


def _without_secrets(item: Obj) -> Obj:
    """A variable or an argument can be a secret under any name, so only what the rules read is kept of them."""
    metadata = {key: value for key, value in item["metadata"].items() if key != "managedFields"}
    metadata["annotations"] = {key: value for key, value in annotations_of(item).items() if key.startswith(_KEPT_NOTES)}
    cleaned: Obj = redact(_trimmed({**item, "metadata": metadata}))
    return cleaned


def _trimmed(data: Any, key: str = "") -> Any:
    if isinstance(data, list):
        return [_trimmed(item, key) for item in (data[:1] if key == "command" else data)]
    if isinstance(data, dict):
        dropped = (
            ("value", "valueFrom")
            if key == "env"
            else (
                "args",
                "lifecycle",
                "livenessProbe",
                "readinessProbe",
                "startupProbe",
                "managedFields",
                "remoteWrite",
                "remoteRead",
            )
        )
        return {name: _trimmed(value, name) for name, value in data.items() if name not in dropped}
    return data
