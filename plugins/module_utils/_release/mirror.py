"""One setting that points every image, and the driver's packages, at mirrors."""

from __future__ import annotations

import base64
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

from .._core.files import MIB, read_limited
from .._findings import Finding, StopError
from .._values.chart import Chart
from .._values.tree import Values, at, get, leaves, unflatten

SECRET_NAME = "gpuops-bringup-pull"
NFD = "node-feature-discovery"
_REGISTRY = re.compile(r"[\w.-]+(:\d+)?(/[a-z\d][a-z\d._-]*)*")
_PUBLIC = {"nvidia": "nvcr.io", "nfd": "registry.k8s.io"}  # By the first folder, which a mirror keeps.
_PUBLIC_HOSTS = (*_PUBLIC.values(), "k8s.gcr.io", "ghcr.io", "quay.io", "docker.io")


@dataclass(frozen=True)
class Mirror:
    """`login` is user:password."""

    registry: str = ""
    login: str = field(default="", repr=False)
    own_secrets: Sequence[str] = ()
    package_files: Sequence[str] = ()

    @classmethod
    def from_option(cls, option: Mapping[str, Any] | None) -> Mirror:
        if not option:
            return cls()
        registry = (option["registry"] or "").rstrip("/")
        if registry and not _REGISTRY.fullmatch(registry):
            raise _invalid(
                "gpu_mirror.registry is not the name of a registry",
                "write it as registry.example.com/folder, with no scheme or password",
            )
        login = [registry, option["username"], option["password"]]
        if any(login[1:]) and not all(login):
            raise _invalid("gpu_mirror has only part of a login", "give its registry, username and password")
        return cls(
            registry,
            ":".join(login[1:]) if all(login) else "",
            option["pull_secrets"] or (),
            option["package_files"] or (),
        )

    @property
    def pull_secrets(self) -> list[str]:
        return [*self.own_secrets, *([SECRET_NAME] if self.login else [])]

    def docker_config(self) -> str:
        return json.dumps(
            {"auths": {self.registry.partition("/")[0]: {"auth": base64.b64encode(self.login.encode()).decode()}}}
        )

    def package_sources(self) -> dict[str, str]:
        try:
            texts = {Path(name).name: read_limited(name, MIB).decode("utf-8-sig") for name in self.package_files}
            return {name: re.sub(r"\r\n?", "\n", text) for name, text in texts.items()}
        except (OSError, UnicodeDecodeError) as error:
            raise _invalid(
                f"cannot read a file of gpu_mirror.package_files: {error}", "give apt or dnf source files, in UTF-8"
            ) from error

    def image(self, name: str) -> str:
        """An image from a registry of the user's own stays where it is."""
        host, _, rest = name.partition("/")
        return (
            f"{self.registry}/{rest}"
            if self.registry and host in _PUBLIC_HOSTS and not name.startswith(f"{self.registry}/")
            else name
        )

    def source(self, name: str) -> str:
        """Where a mirrored image comes from."""
        rest = name[len(self.registry) + 1 :] if self.registry and name.startswith(f"{self.registry}/") else ""
        host = _PUBLIC.get(rest.partition("/")[0])
        return f"{host}/{rest}" if host else name

    def values(self, chart: Chart, effective: Values) -> Values:
        changes: dict[tuple[str, ...], Any] = {}
        for path, name in leaves(effective):
            if path[-1] != "repository" or not (isinstance(name, str) and chart.reads.covers(path)):
                continue
            if path[0] == NFD and not get(effective, "nfd.enabled", True):
                continue
            if self.image(name) != name:
                changes[path] = self.image(name)
            secrets = (path[0], "imagePullSecrets")
            if self.pull_secrets and chart.reads.covers(secrets):
                known = at(effective, secrets) or []
                ours = [{"name": secret} if path[0] == NFD else secret for secret in self.pull_secrets]
                changes[secrets] = [*known, *(item for item in ours if item not in known)]
        return unflatten(changes)


def _invalid(summary: str, fix: str) -> StopError:
    return StopError(Finding("mirror-invalid", summary, fix))
