"""A snapshot on disk, with its secrets removed; or what `kubectl get` printed."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Iterator, Mapping
from urllib.parse import quote

from .._cluster.objects import Obj, annotations_of, name_of, namespace_of, search
from .._core.files import log_tail, read_limited
from .._core.redact import redact, redact_text
from .._findings import Finding, StopError
from .._host.model import HostFacts
from .._nesting import load_json
from .._values.loader import UnreadableError, load_all
from . import bundle_folder
from .bundle_folder import MAX_BYTES, OBJECTS
from .snapshot import LOG_BYTES, Snapshot

_FORMAT, _NOTES = 1, "gpuops.bringup/bundle"
_MAX_ITEMS = 20_000_000
_KEPT_NOTES = ("meta.helm.sh/", "gpuops.bringup/", "deprecated.daemonset.", "nvidia.com/")


def save(folder: Path, snapshot: Snapshot, logs: Mapping[tuple[str, str, str], str]) -> None:
    """`logs` are by namespace, pod and container."""
    texts = {_log_file(*place): redact_text(text) for place, text in logs.items() if text}
    texts.update({_host_file(name): json.dumps(redact(asdict(facts))) for name, facts in snapshot.hosts.items()})
    files = {name: text.encode() for name, text in texts.items()}
    notes = {
        "format": _FORMAT,
        "now": snapshot.now,
        "absent": sorted(snapshot.absent),
        "unread": snapshot.unread,
        "kinds": sorted(snapshot.objects),
        "files": {name: bundle_folder.digest(data) for name, data in files.items()},
    }
    items = [_without_secrets({**item, "kind": kind}) for kind, found in snapshot.objects.items() for item in found]
    whole = {"apiVersion": "v1", "kind": "List", "metadata": {"annotations": {_NOTES: json.dumps(notes)}}}
    try:
        bundle_folder.write(folder, json.dumps({**whole, "items": items}), files, _saved_before(folder))
    except OSError as error:
        fix = "set gpu_diagnose_save to a new folder that can be written"
        raise StopError(Finding("bundle-invalid", f"cannot write the bundle {folder}", fix, [str(error)])) from error


def load(path: Path) -> Snapshot:
    folder = path if path.is_dir() else path.parent if path.name == OBJECTS else None

    def file(name: str) -> Path | None:
        """A bundle that lists its files has no others."""
        return folder / name if folder and name in notes.get("files", [name]) and (folder / name).is_file() else None

    try:
        documents = _documents(path / OBJECTS if path.is_dir() else path)
        notes = _notes(documents[0]) if documents else {}
        if notes.get("format", _FORMAT) > _FORMAT:
            raise UnreadableError("a later version of this collection wrote it")
        objects: dict[str, list[Obj]] = {kind: [] for kind in notes.get("kinds", ())}
        for document in documents:
            for item in document.get("items", [document]):
                kind = item.get("kind") or document["kind"][: -len("List")]
                metadata = {"uid": f"{kind}/{namespace_of(item)}/{name_of(item)}", **item["metadata"]}
                objects.setdefault(kind, []).append({"spec": {}, "status": {}, **item, "metadata": metadata})
        files = {name: file(_host_file(name)) for name in map(name_of, objects.get("Node", ()))}
        hosts = {name: HostFacts.from_dict(_documents(found)[0]) for name, found in files.items() if found}
    except (OSError, ValueError, RecursionError, UnreadableError) as error:
        raise invalid(path, str(error)) from error
    except (AttributeError, LookupError, TypeError) as error:
        raise invalid(path, f"it does not hold Kubernetes objects and host facts: {error!r}") from error
    if not objects:
        raise invalid(path, "it holds no objects")

    def log(pod: Obj, status: Obj) -> str:
        names = (_log_file(namespace_of(pod), name_of(pod), name) for name in (log_name(status), status["name"]))
        found = next(filter(None, map(file, names)), None)
        if found is None:
            return ""
        with found.open("rb") as stream:
            stream.seek(max(found.stat().st_size - LOG_BYTES - 1, 0))
            return log_tail(stream.read(LOG_BYTES + 1), LOG_BYTES)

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
    data = read_limited(file, MAX_BYTES)
    return [load_json(data)] if file.suffix == ".json" else list(load_all(data, _MAX_ITEMS))


def _notes(document: Obj) -> Obj:
    notes: Obj = json.loads(annotations_of({"metadata": {}, **document}).get(_NOTES, "{}"))
    return notes


def _saved_before(folder: Path) -> dict[str, str]:
    """The digest of each file that an earlier save certainly wrote. Nothing, if objects.json is not ours."""
    data = bundle_folder.content(folder, OBJECTS) or b""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        document = load_json(data)
        notes = _notes(document)
        if notes["format"] == _FORMAT:
            files = notes["files"] if "files" in notes else dict(_unlisted_files(folder, document["items"]))
            return {**files, OBJECTS: bundle_folder.digest(data)}
    return {}


def _unlisted_files(folder: Path, items: list[Obj]) -> Iterator[tuple[str, str]]:
    """Version 0.1.0 kept no list. It wrote facts for its own Nodes, and logs for its own pods' containers."""
    for item in items:
        names = [_host_file(name_of(item))] if item["kind"] == "Node" else []
        for container in search("spec.[initContainers, containers][].name", item) if item["kind"] == "Pod" else ():
            names += [_log_file(namespace_of(item), name_of(item), container + run) for run in ("", ".previous")]
        for name in names:
            data = bundle_folder.content(folder, name)
            if data and (name.endswith(".log") or data.startswith(b'{"gpus": [')):
                yield name, bundle_folder.digest(data)


def _host_file(node: str) -> str:
    return f"hosts/{quote(node, safe='')}.json"


def _log_file(namespace: str, pod: str, container: str) -> str:
    parts = (quote(part, safe="").replace("..", "__") for part in (namespace, pod, f"{container}.log"))
    return Path("logs", *parts).as_posix()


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
