"""What a Node says about its driver upgrade, and the patches that steer the operator's upgrade controller.

That controller reads the skip label only in the state upgrade-required. It keeps a node there even when its driver
pod is current again, and would then evict its pods for nothing. So whenever the label goes, the state goes with it,
and the controller judges the node anew. That also wakes one older than v26.7, which does not watch the label.
"""

from __future__ import annotations

from typing import Iterable

from .._cluster.nodes import is_cordoned
from .._cluster.objects import Obj, annotations_of, labels_of, name_of
from .._findings import ERROR, WARNING, Finding, listed
from .._release.operands import DRIVER
from .._values.tree import get

SKIP = "nvidia.com/gpu-driver-upgrade.skip"
STATE = "nvidia.com/gpu-driver-upgrade-state"
STAYS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
REQUIRED, DONE, FAILED = "upgrade-required", "upgrade-done", "upgrade-failed"
FROM = "gpuops.bringup/driver-from"  # From the hold until the proof. Its value is the version to go back to.
CORDON = "gpuops.bringup/driver-cordon"  # Once the node's turn has come: whose cordon it is.
OURS, THEIRS = "ours", "theirs"
PLAYBOOK = "ansible-playbook gpuops.bringup.upgrade_driver"


def state(node: Obj) -> str:
    return labels_of(node).get(STATE, "")


def is_marked(node: Obj) -> bool:
    return FROM in annotations_of(node)


def is_skipped(node: Obj) -> bool:
    return labels_of(node).get(SKIP) == "true"


def is_held_by_user(node: Obj) -> bool:
    return is_skipped(node) and not is_marked(node)


def in_flight(node: Obj) -> bool:
    """The controller has begun with the node, and no label stops it now."""
    return state(node) not in ("", REQUIRED, DONE)


def has_started(node: Obj) -> bool:
    return CORDON in annotations_of(node) or in_flight(node)


def keeps_driver_pod(node: Obj) -> bool:
    """The operator is not going to replace it, so there is nothing to wait for."""
    return (is_skipped(node) and not in_flight(node)) or (has_started(node) and state(node) == DONE)


def hold(node: Obj, running: str) -> Obj:
    return _patch({SKIP: "true"}, {FROM: annotations_of(node).get(FROM, running)})


def take(node: Obj) -> Obj:
    """A cordon of the operator's becomes ours, since the operator will no longer lift it."""
    notes = annotations_of(node)
    theirs = is_cordoned(node) and (STAYS_CORDONED in notes or not in_flight(node))
    owner = notes.get(CORDON, THEIRS if theirs else OURS) if is_cordoned(node) else OURS
    return {**_patch({}, {CORDON: owner, STAYS_CORDONED: "true"}), "spec": {"unschedulable": True}}


def release(node: Obj) -> Obj:
    """The controller never leaves upgrade-failed by itself while the driver pod is out of date."""
    return _patch({SKIP: None, **({} if in_flight(node) and state(node) != FAILED else {STATE: None})}, {})


def give_back(node: Obj) -> Obj:
    """Undo `take`. The node stays held."""
    if annotations_of(node).get(CORDON) != OURS:
        return _patch({}, {CORDON: None})
    return {**_patch({}, {CORDON: None, STAYS_CORDONED: None}), "spec": {"unschedulable": None}}


def lift(node: Obj) -> Obj:
    """Leave nothing of ours."""
    labels = {SKIP: None, **({STATE: None} if state(node) == REQUIRED else {})}
    return {**give_back(node), **_patch(labels, dict.fromkeys((FROM, CORDON, STAYS_CORDONED)))}


def unfinished(nodes: Iterable[Obj], version: str) -> list[Finding]:
    """`version` is the release's."""
    marked = list(filter(is_marked, nodes))
    if not marked:
        return []
    groups = {
        "held on their driver": [name_of(node) for node in marked if not has_started(node)],
        "cordoned, and not proved": [name_of(node) for node in marked if has_started(node)],
    }
    back = next((old for old in (annotations_of(node)[FROM] for node in marked) if old != version), None)
    fix = f"to go on, run `{PLAYBOOK}`"
    if back:
        fix += (
            f"; to go back, add `-e gpu_operator_driver_version={back}`, or set driver.version to that if your "
            "values have it. Until then, a driver pod that is made anew gets the new version"
        )
    seen = [f"{title}: {listed(names)}" for title, names in groups.items() if names]
    summary = f"the upgrade to driver {version} is not finished"
    return [Finding("driver-upgrade-unfinished", summary, fix, seen, severity=WARNING)]


def unsteered(nodes: Iterable[Obj], old: Obj, new: Obj) -> list[Finding]:
    """For any other run, which changes the ClusterPolicy's spec from `old` to `new`."""
    before, after = (str(get(spec, "driver.version")) for spec in (old, new))
    found = unfinished(nodes, before)
    if before == after or not (DRIVER.enabled(old) and DRIVER.enabled(new)):
        return found
    summary = f"the driver would go from {before} to {after} with no canary, and no proof between nodes"
    fix = f"run `{PLAYBOOK}` with the same settings"
    return [Finding("driver-upgrade-unproved", summary, fix, severity=ERROR if found else WARNING), *found]


def _patch(labels: Obj, annotations: Obj) -> Obj:
    return {"metadata": {"labels": labels, "annotations": annotations}}
