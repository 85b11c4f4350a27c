"""The user's settings for the release."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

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
        )
