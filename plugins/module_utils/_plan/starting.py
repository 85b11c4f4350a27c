"""Which of the operator's components a run starts on a node. Most of the harm that they can do, they do then."""

from __future__ import annotations

from .._cluster.objects import labels_of
from .._release import holds
from .._release.change import UPGRADE, Change
from .._release.operands import ALL, DRIVER, MIG_MANAGER, TOOLKIT, VALIDATOR, Operand
from .._release.site import Site
from .._values.tree import Values, get
from .machine import Machine


def is_new(machine: Machine, site: Site) -> bool:
    """Has the operator yet to come onto this node?"""
    return not site.policy or holds.is_ours(machine.node) or VALIDATOR.label not in labels_of(machine.node)


def is_turned_on(site: Site, settings: Values) -> bool:
    """Do the settings turn on a component that the operator has not run so far, and that changes hosts?"""
    spec = get(site.policy, "spec", {})
    return any(
        get(settings, f"{item.key}.enabled") and not item.enabled(spec) for item in (DRIVER, TOOLKIT, MIG_MANAGER)
    )


def restarted(change: Change) -> list[Operand]:
    """The components whose pods the change makes anew, on every node that runs them."""
    changed = [operand for operand in ALL if change.new_chart or operand.restarts(change.old, change.new)]
    return [operand for operand in changed if change.action == UPGRADE and operand.enabled(change.new)]


def on(machine: Machine, site: Site, change: Change) -> list[Operand]:
    return [item for item in ALL if item.enabled(change.effective)] if is_new(machine, site) else restarted(change)
