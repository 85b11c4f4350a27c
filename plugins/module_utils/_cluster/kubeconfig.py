"""Read kubeconfig files as kubectl does. The Python client refuses many that kubectl takes, and has no limits."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .._core.files import MIB, read_limited
from .._host.files import replace_file
from .._values.loader import UnreadableError, load_all
from .objects import Obj

_MAX_BYTES, _MAX_ITEMS = 16 * MIB, 1_000_000
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Entry:
    """A context, a cluster or a user, with the file that it is in."""

    fields: Obj
    path: Path
    document: Obj

    def given(self) -> Obj:
        """Without empty fields. Paths start at the entry's own file."""
        given = {key: value for key, value in self.fields.items() if value not in (None, "", {}, [])}
        return {**given, **{key: str(self.path.absolute().parent / given[key]) for key in _PATHS if key in given}}

    def save(self) -> None:
        replace_file(self.path.resolve(), yaml.safe_dump(self.document))


def choose(paths: list[Path], context: str | None) -> tuple[Entry, Entry]:
    """The context's cluster and user. The first file to say a thing wins. Only a file's first document counts."""
    files: dict[Path, Any] = {path: next(load_all(read_limited(path, _MAX_BYTES), _MAX_ITEMS), {}) for path in paths}
    context = context or next(filter(None, (file.get("current-context") for file in files.values())), None)
    if not context:
        raise UnreadableError("it has no current-context, and no context is named")
    chosen = _entry(files, "context", context)
    cluster = _entry(files, "cluster", chosen.fields.get("cluster"))
    if not cluster.fields.get("server"):
        raise UnreadableError(f"the context {context} is not there, or names no cluster with a server")
    return cluster, _entry(files, "user", chosen.fields.get("user"))


def _entry(files: dict[Path, Any], kind: str, name: str | None) -> Entry:
    for path, file in files.items():
        found = [item for item in file.get(f"{kind}s") or () if (item.get("name") or "") == (name or "")]
        if len(found) > 1:
            raise UnreadableError(f"it has more than one {kind} named {name}")
        if found:
            return Entry(found[0].get(kind) or {}, path, file)
    return Entry({}, Path(), {})
