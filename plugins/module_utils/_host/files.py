"""Read a host's files, which may be mounted under another root, and replace them in one step."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

SETTINGS_FOLDER = "/etc/gpuops-bringup"
SETTINGS_DIGEST = "GPUOPS_SETTINGS"  # A line of runtime.env in that folder, by which a plan knows if it will change.
OWED_FOLDER = "/run/gpuops-bringup"
_PROGRAM_FOLDERS = ("usr/bin", "usr/sbin", "bin", "sbin", "opt/bin", "usr/local/bin", "usr/local/sbin")


def read(path: Path) -> str:
    """The file's text, or nothing if it is missing or may not be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return ""


def listing(folder: Path) -> list[Path]:
    """Empty if the folder is missing or may not be read."""
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def under(root: Path, path: str) -> Path:
    return root / path.lstrip("/")


def pairs(text: str, separator: str = "=") -> dict[str, str]:
    split = (line.partition(separator) for line in text.splitlines())
    return {key.strip(): value.strip().strip("\"'") for key, found, value in split if found}


def find_program(root: Path, name: str, *more_folders: str) -> Path | None:
    candidates = (root / folder / name for folder in (*_PROGRAM_FOLDERS, *more_folders))
    return next((path for path in candidates if os.access(path, os.X_OK)), None)


def host_path(root: Path, path: Path) -> str:
    """The path as the host itself names it."""
    return f"/{path.relative_to(root)}"


def replace_file(path: Path, content: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with beside(path, content, mode) as candidate:
        candidate.replace(path)


@contextmanager
def beside(path: Path, content: str, mode: int = 0o644) -> Iterator[Path]:
    """A file next to `path`, on disk and with the same mode, owner and labels, ready to be moved."""
    prefix = f".{path.name}.gpuops."
    for other in (file for file in listing(path.parent) if file.name.startswith(prefix)):
        with suppress(OSError), other.open("r+b") as left:  # One that is not locked was left by a killed run.
            fcntl.flock(left, fcntl.LOCK_EX | fcntl.LOCK_NB)
            other.unlink()
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=prefix, suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            if path.exists():
                shutil.copystat(path, name)
                os.chown(name, path.stat().st_uid, path.stat().st_gid)
            else:
                os.chmod(name, mode)
            file.write(content.encode())
            file.flush()
            os.fsync(descriptor)
            yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
