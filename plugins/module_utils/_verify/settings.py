"""What is asked of one node: its host's own settings, or else the module's options."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._cluster.hosts import Host
from .._findings import Finding, StopError
from .._options import TEST, VERIFY_IMAGE
from .._release.mirror import Mirror


@dataclass(frozen=True)
class OwnTest:
    image: str
    command: Sequence[str] | None
    expect: str | None
    seconds: int

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([self.image, self.command, self.expect]).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Settings:
    image: str = VERIFY_IMAGE
    command: Sequence[str] = ()
    pull_secrets: Sequence[str] = ()
    seconds: int = 0
    test: OwnTest | None = None
    expect: Mapping[str, Any] | None = None
    uncordon: bool = False


def for_node(params: Mapping[str, Any], host: Host | None, mirror: Mirror) -> Settings:
    options = {**params, **(host.verify if host else {})}
    return Settings(
        mirror.image(options["image"] or VERIFY_IMAGE),
        options["command"] or (),
        [*options["image_pull_secrets"], *mirror.pull_secrets],
        options["timeout"],
        _own_test(options["test"], mirror, host.name if host else "the task") if options["test"] else None,
        (host and host.expect) or params["expect"],
        options["uncordon"],
    )


def _own_test(given: Mapping[str, Any], mirror: Mirror, owner: str) -> OwnTest:
    checked = ArgumentSpecValidator(TEST["options"]).validate({k: v for k, v in given.items() if v is not None})
    if checked.error_messages:
        fix = "give it an image, and any of command, expect and timeout"
        raise StopError(
            Finding("options-invalid", f"the gpu_verify_test of {owner} is not valid", fix, checked.error_messages)
        )
    test = checked.validated_parameters
    return OwnTest(mirror.image(test["image"]), test["command"] or None, test["expect"], test["timeout"])
