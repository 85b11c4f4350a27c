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


def stopped_with(unit: str) -> list[str]:
    """The running units that systemd would stop if this one were stopped. A stop also passes through idle units."""
    reached, waiting = {unit}, [unit]
    while waiting:
        name = waiting.pop()
        found = _units(name, "RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")
        found |= {other for other in _units(name, "Wants", "Requires", "BindsTo") if _is_unneeded(other, reached)}
        waiting += found - reached
        reached |= found
    return sorted(filter(is_active, reached - {unit}))


def starters(unit: str) -> list[str]:
    """The running timers, sockets and units that start this one even when it is disabled."""
    return sorted(filter(is_active, _units(unit, "TriggeredBy", "UpheldBy")))


def control(verb: str, unit: str, *flags: str) -> Outcome:
    return execute("systemctl", verb, *flags, "--", unit, seconds=600)


def _units(unit: str, *properties: str) -> set[str]:
    return set(" ".join(show(unit, *properties).values()).split())


def _is_unneeded(unit: str, stopped: set[str]) -> bool:
    """Would this service stop itself, once those units no longer need it?"""
    if not unit.endswith(".service") or show(unit, "StopWhenUnneeded").get("StopWhenUnneeded") != "yes":
        return False
    return not any(map(is_active, _units(unit, "WantedBy", "RequiredBy", "BoundBy", "UpheldBy") - stopped))
