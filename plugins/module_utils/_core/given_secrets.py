"""The tokens and passwords among a module's options."""

from __future__ import annotations

from typing import Any

from .redact import remember

_FIELDS = {"mirror": ("username", "password"), "rancher": ("token",), "prometheus": ("token",)}


def taken_in(params: dict[str, Any]) -> dict[str, Any]:
    """Drop the line end that `echo` leaves on each, and tell the redactor of it."""
    taken = _cleaned(params, ("api_key",))
    for option, names in _FIELDS.items():
        if isinstance(params.get(option), dict):
            taken[option] = _cleaned(params[option], names)
    return taken


def _cleaned(holder: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    cleaned = dict(holder)
    for name in (name for name in names if isinstance(holder.get(name), str)):
        cleaned[name] = holder[name].strip("\r\n" if name == "password" else None)  # A password can end in a space.
        if name != "username":
            remember(cleaned[name])
    return cleaned
