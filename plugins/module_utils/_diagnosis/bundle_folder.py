"""Write a bundle's files into a folder that may hold the user's own, and an earlier bundle's."""

from __future__ import annotations

import errno
import hashlib
from pathlib import Path
from typing import Mapping

from .._core.files import MIB, read_limited
from .._host.files import replace_file

OBJECTS = "objects.json"
MAX_BYTES = 256 * MIB


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def content(folder: Path, name: str) -> bytes | None:
    """None for anything that we could not have written there, such as a link."""
    path = folder / name
    if _link_on_the_way(folder, name) or not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    return read_limited(path, MAX_BYTES)


def write(folder: Path, objects: str, files: Mapping[str, bytes], earlier: Mapping[str, str]) -> None:
    """`earlier` has the digest of each file of the bundle before. Only a file that still has it is ours to remove."""
    found = {name: content(folder, name) for name in earlier}
    # One that is empty was being written when a run was killed.
    ours = {name for name, data in found.items() if data is not None and (not data or digest(data) == earlier[name])}
    for name in (OBJECTS, *files):
        if name not in ours and (_link_on_the_way(folder, name) or (folder / name).exists()):
            raise OSError(
                errno.EEXIST, f"{name} is in the way: no earlier save left it as it is, or it is behind a link"
            )
    # In this order, objects.json names every file of ours wherever the run is interrupted.
    for name in ours - {OBJECTS}:
        (folder / name).unlink()
    replace_file(folder / OBJECTS, objects)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _link_on_the_way(folder: Path, name: str) -> bool:
    """Also true for a name that leads out of the folder."""
    return Path(name).is_absolute() or ".." in Path(name).parts or (folder / name).resolve() != folder.resolve() / name
