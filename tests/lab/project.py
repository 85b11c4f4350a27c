"""Somebody else's project, which has installed the built archive and knows nothing of this source tree."""

import os
import subprocess
import sys
from pathlib import Path

from .paths import POSIX, PROJECT


def install(folder):
    """Return the archive. The collection goes into `collections`, in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    _galaxy(folder, "build", PROJECT, "--force", "--output-path", folder)
    archive = next(folder.glob("gpuops-bringup-*.tar.gz"))
    _galaxy(folder, "install", archive, "--force", "--offline")
    return archive


def environment(folder):
    return {"ANSIBLE_COLLECTIONS_PATH": f"{folder}/collections:{POSIX}", "PYTHONPATH": ""}


def _galaxy(folder, *words):
    settings = {"ANSIBLE_COLLECTIONS_PATH": folder / "collections", "ANSIBLE_HOME": folder / ".ansible"}
    command = [Path(sys.executable).with_name("ansible-galaxy"), "collection", *words]
    done = subprocess.run(
        command, env={**os.environ, **settings}, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert not done.returncode, done.stdout + done.stderr


if __name__ == "__main__":
    install(Path(sys.argv[1]))
