"""Match the hosts of a play to Node objects."""

from __future__ import annotations

import ipaddress
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Iterator, Mapping, Sequence

from .._findings import INFO, Finding, StopError, listed
from .._host.model import HostFacts
from .._model.consent import Consent
from .disagreement import ambiguous_node, settings_differ
from .nodes import not_found
from .objects import Obj, name_of, search

NOT_VISITED = Finding(
    "host-checks-skipped",
    "hosts were not visited, so only what the cluster knows was used",
    "for these too, give an inventory of hosts that Ansible can reach",
    [
        "not checked: the PCI bus, the kernel's log, the fabric's health, Secure Boot, the runtime's handlers",
        "not done: the runtime's handler and proxy, removing an exporter from a host, the self-test",
    ],
    severity=INFO,
)


@dataclass(frozen=True)
class Host:
    """A host is not `active` once it has failed or proved unreachable.

    `allow_disruption`, `keep`, `verify` and `proxy` are its own. Where one is missing, the module's option holds.
    """

    name: str
    node_name: str | None = None
    address: str | None = None
    facts: HostFacts | None = None
    active: bool = True
    unreachable: str | None = None
    ssh: bool = True
    expect: Mapping[str, Any] | None = None
    allow_disruption: bool | None = None
    keep: Sequence[str] = ()
    verify: Mapping[str, Any] = field(default_factory=dict)
    set_proxy: bool = True
    proxy: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Matches:
    """`names` has every host: its Node's name, or its own if it has no Node. `usable` is keyed by Node."""

    names: dict[str, str]
    usable: dict[str, Host]
    findings: list[Finding]


def read_hosts(entries: Sequence[Mapping[str, Any]]) -> list[Host]:
    """The hosts of this run, which must agree on the settings of the whole cluster."""
    entries = [entry for entry in entries if entry["in_run"]]
    for setting in {name for entry in entries for name in entry["settings"]}:
        differing = settings_differ(setting, {entry["name"]: entry["settings"].get(setting) for entry in entries})
        if differing:
            raise StopError(differing)
    return [_host(entry) for entry in entries]


def consent(entries: Sequence[Mapping[str, Any]], nodes: Sequence[Obj], *, default: bool) -> Consent:
    """Each host speaks for its own Node. A Node with no setting may be disrupted only if all hosts of the run agree."""

    def allows(host: Host) -> bool:
        return default if host.allow_disruption is None else host.allow_disruption

    entries = [entry for entry in entries if entry["in_run"] or entry["allow_disruption"] is not None]
    known = [_host({**entry, "facts": None}) for entry in entries]
    names, existing = match(known, nodes).names, set(map(name_of, nodes))
    inside: dict[str, bool] = {}
    outside: dict[str, bool] = {}
    for host, entry in zip(known, entries):
        said = inside if entry["in_run"] else outside
        said[names[host.name]] = said.get(names[host.name], True) and allows(host)
    # A host that refuses, and whose Node we cannot tell, may be that of any.
    unplaced = [allowed for name, allowed in outside.items() if name not in existing]
    return Consent(all([*inside.values(), *unplaced]) if inside else default, {**outside, **inside})


def keeps(entries: Sequence[Mapping[str, Any]], nodes: Sequence[Obj]) -> dict[str, list[str]]:
    """What each host asks to keep, by its Node's name. Hosts outside the run count too."""
    known = [_host({**entry, "facts": None}) for entry in entries if entry["keep"]]
    names = match(known, nodes).names
    found: dict[str, list[str]] = {}
    for host in known:
        found.setdefault(names[host.name], []).extend(host.keep)
    return found


def _host(entry: Mapping[str, Any]) -> Host:
    return Host(
        entry["name"],
        entry["node_name"],
        entry["address"],
        entry["facts"] and HostFacts.from_dict(entry["facts"]),
        entry["active"],
        entry["unreachable"],
        entry["ssh"],
        entry["expect"],
        entry["allow_disruption"],
        entry["keep"] or (),
        {key: value for key, value in (entry["verify"] or {}).items() if value is not None},
        entry["set_proxy"],
        entry["proxy"],
    )


def match(hosts: Sequence[Host], nodes: Sequence[Obj]) -> Matches:
    index: dict[tuple[str, str], set[str]] = {}
    for node in nodes:
        name = name_of(node)
        addresses = [("address", address.lower()) for address in search("status.addresses[].address", node) or ()]
        for key in (("name", name), ("short", _short(name)), *addresses):
            index.setdefault(key, set()).add(name)
    names, findings = {}, []
    claims: dict[str, list[Host]] = {}
    for host in hosts:
        found = next(filter(None, map(index.get, _keys(host))), set())
        names[host.name] = min(found) if len(found) == 1 else host.name
        if len(found) == 1:
            claims.setdefault(names[host.name], []).append(host)
        elif host.active:
            missing = replace(
                not_found(host.name), evidence=[f"gpu_node_name is {host.node_name}"] if host.node_name else []
            )
            findings.append(ambiguous_node(f"it fits {listed(found)}").on(host.name) if found else missing)
    for name, rivals in claims.items():
        if len(rivals) > 1 and any(host.active for host in rivals):
            reason = f"the hosts {listed(host.name for host in rivals)} all fit this Node"
            findings.append(ambiguous_node(reason).on(name))
    usable = {name: rivals[0] for name, rivals in claims.items() if len(rivals) == 1 and rivals[0].active}
    strangers = list(_other_machines(usable, nodes)) if any(host.facts for host in usable.values()) else []
    for finding in strangers:
        del usable[str(finding.node)]
    return Matches(names, usable, findings + strangers)


def _other_machines(hosts: Mapping[str, Host], nodes: Sequence[Obj]) -> Iterator[Finding]:
    """An ID that several Nodes report, as clones and kubelets in containers do, says nothing about any of them."""
    reported = {
        name_of(node): {(kind, str(text).lower()) for kind, text in node["status"].get("nodeInfo", {}).items() if text}
        for node in nodes
    }
    counts = Counter(pair for pairs in reported.values() for pair in pairs)
    for name, host in hosts.items():
        own = host.facts.identity if host.facts else {}
        seen = [
            f"{kind} is {own[kind]} on the host {host.name}, and {text} on the Node"
            for kind, text in sorted(reported[name])
            if own.get(kind) not in (None, "", text) and counts[kind, text] == 1
        ]
        if seen:
            fix = "check its ansible_host, gpu_node_name and the kubeconfig; if its ID was changed, restart its kubelet"
            yield Finding("host-not-the-node", "the host is another machine than its Node", fix, seen, name)


def _keys(host: Host) -> list[tuple[str, str]]:
    """In order of trust. A short name matches a long one, but two long ones must be equal."""
    if host.node_name:
        return [("name", host.node_name)]
    own = [name.lower() for name in (host.name, host.address) if name]
    exact = [(kind, name) for kind in ("name", "address") for name in own]
    return exact + [("short", name) for name in own] + [("name", _short(name)) for name in own]


def _short(name: str) -> str:
    try:
        return str(ipaddress.ip_address(name))
    except ValueError:
        return name.partition(".")[0]
