"""Read a host's files, which may be mounted under another root."""

from __future__ import annotations

import os
from pathlib import Path

_PROGRAM_FOLDERS = ("usr/bin", "usr/sbin", "bin", "sbin", "opt/bin", "usr/local/bin", "usr/local/sbin")


def read(path: Path) -> str:
    """The file's text, or nothing if it is missing or may not be read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def pairs(text: str, separator: str = "=") -> dict[str, str]:
    split = (line.partition(separator) for line in text.splitlines())
    return {key.strip(): value.strip().strip("\"'") for key, found, value in split if found}


def find_program(root: Path, name: str, *more_folders: str) -> Path | None:
    candidates = (root / folder / name for folder in (*_PROGRAM_FOLDERS, *more_folders))
    return next((path for path in candidates if os.access(path, os.X_OK)), None)


def host_path(root: Path, path: Path) -> str:
    """The path as the host itself names it."""
    return f"/{path.relative_to(root)}"
