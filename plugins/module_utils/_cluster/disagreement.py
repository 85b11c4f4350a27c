"""Hosts whose settings contradict each other."""

from __future__ import annotations

from typing import Any, Mapping

from .._findings import Finding, listed

_FIXES = {"gpu_proxy": "give them one value; a host's runtime can have a proxy of its own in gpu_runtime_proxy"}


def settings_differ(setting: str, by_host: Mapping[str, Any]) -> Finding | None:
    """The values are not shown, since they can hold secrets."""
    values: list[Any] = []
    hosts: dict[int, list[str]] = {}
    for host, value in by_host.items():
        values += [] if value in values else [value]
        hosts.setdefault(values.index(value), []).append(host)
    if len(values) < 2:
        return None
    return Finding(
        "settings-differ",
        f"the hosts of this play differ in {setting}, which holds for the whole cluster",
        _FIXES.get(setting, "give them one value, or import the playbook once for each cluster with its own gpu_hosts"),
        [f"{'another' if index else 'one'} value on {listed(names)}" for index, names in hosts.items()],
    )


def ambiguous_node(reason: str) -> Finding:
    fix = "give each host its own Node's name as gpu_node_name"
    return Finding("node-ambiguous", "host and Node cannot be paired", fix, [reason])
