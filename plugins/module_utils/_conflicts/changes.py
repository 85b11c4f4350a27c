"""Each removal in words for a change board: what is done, which pods feel it, and the way back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from .._findings import listed
from .._model.exporter import CONTAINER, SAVED_FOLDER, UNIT, Exporter
from .._programs import DISCOVERY, PLUGIN
from .owners import Owner

_GAPS = {
    PLUGIN: "GPU pods keep running, but no new one starts until the operator's device plugin runs",
    DISCOVERY: "pods that select GPU labels may wait until the operator's GPU feature discovery runs",
}
_METRICS_GAP = "no other pod stops; GPU metrics pause until the operator's exporter runs"


@dataclass(frozen=True)
class Change:
    """`host` is an inventory name, or None for the cluster."""

    host: str | None
    action: str
    pods: str
    undo: str


def in_the_cluster(owner: Owner) -> Change:
    verb = "uninstall" if owner.release and not (owner.helm_chart or owner.addon) else "delete"
    what = f"the objects of {owner.title}" if owner.addon else owner.title
    gaps = dict.fromkeys(_GAPS.get(workload.program, _METRICS_GAP) for workload in owner.workloads)
    own = f"its own pods end on {listed(owner.nodes)}" if owner.nodes else "it has no pods"
    return Change(None, f"save, then {verb} {what}", "; ".join([own, *gaps]), owner.restore_command)


def on_a_host(host: str, item: Exporter) -> Change:
    gap = _GAPS.get(item.program, _METRICS_GAP)
    if item.kind == UNIT:
        return Change(
            host, f"save, stop and disable {item.title}", gap, item.undo or f"systemctl enable --now {item.name}"
        )
    if item.kind == CONTAINER:
        undo = f"docker start {item.name}; the report prints the command that also restores its restart policy"
        return Change(host, f"save and stop {item.title}, and turn its restart policy off", gap, undo)
    return moved_file(host, str(item.path), f"the static pod ends; {gap}")


def moved_file(host: str, path: str, pods: str = "none") -> Change:
    return Change(host, f"move {path} to {SAVED_FOLDER}", pods, f"move it back to {path}")


def plugin_restart(nodes: Iterable[str]) -> Change:
    action = f"restart the operator's device plugin on {listed(nodes)}, so that it registers its GPUs again"
    return Change(None, action, "GPU pods keep running; new ones wait for a few seconds", "none is needed")
