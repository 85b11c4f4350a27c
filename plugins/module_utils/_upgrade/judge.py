"""Where a released node stands on its way to the new driver."""

from __future__ import annotations

import re

from .._cluster.hardware import labelled_driver
from .._cluster.objects import Obj, labels_of
from .._diagnosis import chain
from .._diagnosis.snapshot import Snapshot, Standing
from .._findings import Finding
from .._release.operands import DISCOVERY
from . import marks
from .drivers import Drivers, by_node, runs

_LABEL_SECONDS = 180  # GPU feature discovery and NFD each look once a minute.


def standing(drivers: Drivers, version: str, snapshot: Snapshot, name: str) -> Standing:
    """What is wrong with the old driver pod is no cause: it is about to go."""
    node, found = snapshot.nodes.get(name), chain.standing(snapshot, name)
    if node is None:
        return found
    pod, state = by_node(snapshot.pods_on(name)).get(name), marks.state(node)
    replaced = pod is not None and drivers.is_newest(pod) and runs(pod["spec"], version)
    if found.cause and (replaced or found.cause.code == "node-not-ready"):
        return found
    if state == marks.FAILED:
        fix = "see `kubectl describe node`; a disruption budget can keep a GPU pod from being evicted. Then run again"
        seen = [f"node {name}: {marks.STATE}={state}"]
        cause = Finding("driver-upgrade-failed", "the operator gave up upgrading the driver", fix, seen)
        return Standing("the operator", cause=cause)
    if replaced and found.waiting:
        return found
    if not replaced or state != marks.DONE:
        return Standing(f"the operator's upgrade ({state or 'not begun'})")
    return _loaded(snapshot, node, version)


def mismatch(loaded: str | None, asked: str) -> Finding | None:
    """A branch stands for all of its releases. A digest says nothing."""
    seen, wanted = (list(map(int, re.findall(r"\d+", text.partition("-")[0]))) for text in (loaded or asked, asked))
    if asked.startswith("sha256:") or seen[: len(wanted)] == wanted:
        return None
    fix = "read the log of its driver pod; if the old module cannot be unloaded, reboot the node. Then run again"
    return Finding("driver-version-mismatch", f"the node runs driver {loaded}, not {asked}", fix)


def _loaded(snapshot: Snapshot, node: Obj, version: str) -> Standing:
    """The pod's tag is what was ordered. GPU feature discovery asks the driver itself."""
    labels = labels_of(node)
    reported = DISCOVERY.enabled(snapshot.policy.get("spec", {})) and labels.get(DISCOVERY.label) == "true"
    cause = mismatch(labelled_driver(node), version) if reported else None
    return Standing("the node to report the new driver", cause=cause, patience=_LABEL_SECONDS) if cause else Standing()
