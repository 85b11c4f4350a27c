"""Ask systemd about a unit."""

from __future__ import annotations

from .._command import Outcome, execute
from .files import pairs


def show(unit: str, *properties: str) -> dict[str, str]:
    return pairs(execute("systemctl", "show", f"--property={','.join(properties)}", "--", unit).output)


def is_active(unit: str) -> bool:
    return show(unit, "ActiveState").get("ActiveState") in ("active", "activating", "reloading")


def is_enabled(unit: str) -> bool:
    """Asked this way, the answer comes from disk and needs no daemon-reload."""
    return execute("systemctl", "is-enabled", "--", unit).output.startswith("enabled")


def control(verb: str, unit: str, *flags: str) -> Outcome:
    return execute("systemctl", verb, *flags, "--", unit, seconds=600)
