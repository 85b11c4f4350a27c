"""The user's settings for the release."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from .._cluster import hosts
from .._cluster.objects import Obj
from .._model.consent import Consent
from .._proxy import Proxy
from .._values.files import Settings, read_settings
from .mirror import Mirror


@dataclass(frozen=True)
class Request:
    chart: str
    version: str | None
    settings: Settings
    proxy: Proxy
    mirror: Mirror
    allow_disruption: bool
    hosts: Sequence[Mapping[str, Any]] = ()  # The option of that name, with each host's own allow_disruption.
    steered: bool = False  # The caller holds the nodes, and lets each reload its driver in turn.

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Request:
        return cls(
            params["chart"],
            params["version"],
            read_settings(params.get("values_files", ()), params.get("release_values", {})),
            Proxy.from_option(params["proxy"]),
            Mirror.from_option(params["mirror"]),
            params.get("allow_disruption", False),
            params.get("hosts") or (),
        )

    def consent(self, nodes: Mapping[str, Obj]) -> Consent:
        return hosts.consent(self.hosts, list(nodes.values()), default=self.allow_disruption)
