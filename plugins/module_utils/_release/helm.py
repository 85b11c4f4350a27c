"""The helm program, version 3 or 4."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import tempfile
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Mapping

from .._command import Outcome, execute
from .._findings import Finding, StopError

if TYPE_CHECKING:
    from .._cluster.api import Api

_SECONDS = 360  # Helm itself gives a hook five minutes.
_MARK = "workspace.lock"
_OLDEST = (3, 13)  # For labels on a revision.
_INSTALL = "install Helm 3 or 4 (https://helm.sh/docs/intro/install/) where the cluster tasks run"
# Settings in the caller's environment that would send Helm to another cluster or another store.
_NEUTRAL = {f"HELM_KUBE{name}": "" for name in ("CONTEXT", "TOKEN", "APISERVER", "CAFILE", "ASUSER", "ASGROUPS")}


class Helm:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(
        self, *words: str, stdin: str = "", env: Mapping[str, str] | None = None, seconds: float = _SECONDS
    ) -> Outcome:
        if not shutil.which("helm"):
            raise StopError(Finding("helm-missing", "there is no helm program on the PATH", _INSTALL))
        environment = {**_NEUTRAL, "HELM_DRIVER": "secret", **(env or {})}
        outcome = execute("helm", *words, seconds=seconds, stdin=stdin, env=environment, outlives_us=False)
        _, found, error = outcome.error.partition("Error: ")  # Warnings come before it.
        return Outcome(outcome.output, error if found else outcome.error)

    def on_cluster(self, api: Api, namespace: str, *words: str, stdin: str = "") -> Outcome:
        kubeconfig = self.private_file("kubeconfig", json.dumps(api.kubeconfig()))
        return self.run(*words, f"--kubeconfig={kubeconfig}", f"--namespace={namespace}", stdin=stdin)

    def private_file(self, name: str, text: str) -> Path:
        """Credentials go in a file, never on the command line."""
        file = self.folder / name
        file.touch(0o600)
        file.write_text(text, "utf-8")
        return file

    @cached_property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.run("version", "--short").output)[:2]))

    def too_old(self) -> list[Finding]:
        summary = f"Helm is version {'.'.join(map(str, self.version))}, and 3.13 is the oldest that will do"
        return [Finding("helm-too-old", summary, _INSTALL)] if self.version < _OLDEST else []


def as_text(data: object) -> str:
    """JSON that Helm can read as YAML, which has no surrogate pairs."""
    return json.dumps(data, ensure_ascii=False)


@contextmanager
def workspace() -> Iterator[Helm]:
    """A private folder, locked while in use. That of a killed run holds credentials, so the next run removes it."""
    for mark in Path(tempfile.gettempdir()).glob(f"gpuops-*/{_MARK}"):
        with suppress(OSError):
            if mark.parent.lstat().st_uid == os.getuid():
                with mark.open("r+b") as other:
                    fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(mark.parent)
    folder = Path(tempfile.mkdtemp(prefix="gpuops-"))
    with (folder / "new").open("wb") as lock:
        try:
            with suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX)
                (folder / "new").rename(folder / _MARK)
            yield Helm(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
