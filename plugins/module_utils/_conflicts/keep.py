"""`gpu_conflicts_keep`: the names by which a user may call a thing, and entries that call nothing."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from typing import Collection, Iterable, Iterator, Sequence

from .._findings import WARNING, Finding, listed
from .._model.exporter import CONTAINER, POD, STATIC_POD, UNIT, Exporter
from .situation import Situation

# Each kind, with the other words that kubectl and our own titles have for it.
_KINDS = {
    "daemonset": ("daemonsets", "ds"),
    "deployment": ("deployments", "deploy"),
    "statefulset": ("statefulsets", "sts"),
    "replicaset": ("replicasets", "rs"),
    "job": ("jobs",),
    "helmchart": ("helmcharts",),
    "release": ("helm release", "rancher app", "helm", "app"),
    "manifest": ("addon", "file"),
    POD: ("pods", "po", STATIC_POD),
    UNIT: ("service",),
    CONTAINER: ("docker",),
    STATIC_POD: ("file",),
}
_GROUP = re.compile(r"(\.v1)?\.(apps|batch|helm\.cattle\.io|k3s\.cattle\.io)(?=[ /])")
_DAEMON_SET = re.compile(r"(daemonsets?|ds)[ /]")
_ON_A_HOST = re.compile(r"[^ /]*|/.*|(unit|service|container|docker|file|static pod|process)[ /].*")
_SIMILAR = 0.85


@dataclass(frozen=True)
class Candidate:
    """Something that competes. `node` is None in the cluster."""

    title: str
    names: Collection[str]
    node: str | None
    is_removed: bool


def spellings(kind: str, name: str, namespace: str = "") -> set[str]:
    """With and without its kind and its namespace."""
    kind, places = kind.lower(), {name, f"{namespace}/{name}"} if namespace else {name}
    kinds = (kind, *_KINDS.get(kind, ()))
    forms = {*places, *(f"{word}{mark}{place}" for word in kinds for mark in " /" for place in places)}
    return {form.lower() for form in (*forms, *(f"{namespace}/{word}/{name}" for word in kinds if namespace))}


def on_a_host(item: Exporter) -> set[str]:
    names = {item.name, item.path or item.name}
    names |= {item.name.rpartition(".")[0] or item.name} if item.kind in (UNIT, STATIC_POD) else set()
    return {form for name in names for form in spellings(item.kind, name)}


def protects(entries: Iterable[str], names: Collection[str]) -> bool:
    return any(_plain(entry) in names for entry in entries)


def for_node(situation: Situation, node: str) -> list[str]:
    return [*situation.keep, *situation.keep_by_node.get(node, ())]


def for_cluster(situation: Situation) -> set[str]:
    """Any host may ask to keep a workload."""
    return {*situation.keep, *(entry for entries in situation.keep_by_node.values() for entry in entries)}


def unmatched(situation: Situation, candidates: Sequence[Candidate]) -> Iterator[Finding]:
    """An entry that names nothing may be a slip for something that is about to be removed."""
    for entry in sorted(for_cluster(situation)):
        askers = {node for node, entries in situation.keep_by_node.items() if entry in entries}
        within = [item for item in candidates if entry in situation.keep or item.node is None or item.node in askers]
        if any(protects([entry], item.names) for item in within):
            continue
        unseen = _not_looked_at(_plain(entry), askers, situation)
        at_stake = [item for item in within if item.is_removed and (not unseen or _resembles(entry, item))]
        summary = f"gpu_conflicts_keep has {entry}, which names nothing that competes with the operator"
        if at_stake:
            fix = "write it as one of the names above, or take it out"
            seen = sorted({f"{'would be removed' if item.is_removed else 'stays'}: {item.title}" for item in within})
            nodes = {item.node for item in at_stake}
            for node in [None] if None in nodes else sorted(filter(None, nodes)):
                yield Finding("keep-unmatched", summary, fix, seen[::-1], node)
        elif entry in situation.keep or not askers.isdisjoint(situation.scope):
            seen = [f"not looked at: {listed(unseen)}"] if unseen else []
            fix = "nothing to do, if it is on a host that was not looked at" if unseen else "correct it, or take it out"
            yield Finding("keep-unmatched", summary, fix, seen, severity=WARNING)


def _plain(entry: str) -> str:
    """A title may have been copied with the words around it: "the unit x.service on gpu-1"."""
    return _GROUP.sub("", re.sub(r"^the | on \S+$", "", " ".join(entry.lower().split())))


def _not_looked_at(entry: str, askers: set[str], situation: Situation) -> set[str]:
    """The nodes on which this run would not have seen what the entry names."""
    if _DAEMON_SET.match(entry):
        return set()
    return askers.difference(situation.facts if _ON_A_HOST.fullmatch(entry) else situation.scope)


def _resembles(entry: str, item: Candidate) -> bool:
    """Is it a letter or two off, or the right name with the wrong kind or namespace?"""
    bare_names = [name for name in item.names if not re.search("[ /]", name)]
    return bool(difflib.get_close_matches(re.split("[ /]", _plain(entry))[-1], bare_names, cutoff=_SIMILAR))
