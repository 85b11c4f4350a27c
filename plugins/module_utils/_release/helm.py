"""The helm program, version 3 or 4."""

from __future__ import annotations

import json
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Mapping

from .._cluster import credentials
from .._cluster.api import Api
from .._command import Outcome, execute
from .._findings import Finding, StopError

_SECONDS = 360  # Helm itself gives a hook five minutes.
# Settings in the caller's environment that would send Helm to another cluster or another store.
_NEUTRAL = {f"HELM_KUBE{name}": "" for name in ("CONTEXT", "TOKEN", "APISERVER", "CAFILE", "ASUSER", "ASGROUPS")}


class Helm:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(
        self, *words: str, stdin: str = "", env: Mapping[str, str] | None = None, seconds: float = _SECONDS
    ) -> Outcome:
        if not shutil.which("helm"):
            fix = "install Helm 3 or 4 (https://helm.sh/docs/intro/install/) where the cluster tasks run"
            raise StopError(Finding("helm-missing", "there is no helm program on the PATH", fix))
        outcome = execute(
            "helm", *words, seconds=seconds, stdin=stdin, env={**_NEUTRAL, "HELM_DRIVER": "secret", **(env or {})}
        )
        _, found, error = outcome.error.partition("Error: ")  # Warnings come before it.
        return Outcome(outcome.output, error if found else outcome.error)

    def on_cluster(self, api: Api, namespace: str, *words: str, stdin: str = "") -> Outcome:
        """Credentials go in a private file, never on the command line."""
        kubeconfig = self.folder / "kubeconfig"
        kubeconfig.touch(0o600)
        kubeconfig.write_text(json.dumps(credentials.as_kubeconfig(api.settings)))
        return self.run(*words, f"--kubeconfig={kubeconfig}", f"--namespace={namespace}", stdin=stdin)

    def client_side_flags(self) -> list[str]:
        """Helm 4 applies on the server, where it would clash with fields that someone patched by hand."""
        return [] if self.run("version", "--short").output.startswith("v3.") else ["--server-side=false"]


@contextmanager
def workspace() -> Iterator[Helm]:
    with tempfile.TemporaryDirectory(prefix="gpuops-") as folder:
        yield Helm(Path(folder))
