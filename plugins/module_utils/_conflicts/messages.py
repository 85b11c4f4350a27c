"""The findings that hosts and the cluster share: why something stays, or stops the run."""

from __future__ import annotations

from typing import Iterable, Mapping, Sequence

from .._cluster.objects import Obj, full_name
from .._findings import WARNING, Finding, listed
from .._programs import PORT

ALLOW = "set gpu_allow_disruption: true"


def kept(program: str, title: str) -> Finding:
    summary = f"the {program} in {title} stays, beside the operator's"
    return Finding("exporter-kept", summary, "remove it when you no longer need it", severity=WARNING)


def uncertain(program: str, title: str, reasons: Sequence[str]) -> Finding:
    summary = f"{title} stays, since it is not certain that it is only a {program}"
    fix = f"if it does run one, turn that off yourself: the operator brings its own {program}"
    return Finding("exporter-kept", summary, fix, list(dict.fromkeys(reasons)), severity=WARNING)


def has_company(program: str, title: str, others: Sequence[str]) -> Finding:
    summary = f"{title} stays, since stopping it would stop more than the {program}"
    fix = f"part the {program} from the rest, and run again; or turn it off yourself"
    return Finding("exporter-kept", summary, fix, list(dict.fromkeys(others)), severity=WARNING)


def not_replaced(program: str, title: str, reasons: Mapping[str, str]) -> Finding:
    """`reasons` are by node."""
    summary = f"the {program} in {title} stays, since the operator's will not run on {listed(reasons)}"
    fix = "let the operator's run there, and run again; or confine this one to those nodes"
    seen = [f"node {node}: {reason}" for node, reason in sorted(reasons.items())]
    return Finding("exporter-kept", summary, fix, seen, severity=WARNING)


def port_taken(title: str) -> Finding:
    summary = f"{title} holds port {PORT}, which the operator's exporter needs on the host's network"
    return Finding("port-taken", summary, "move it to another port, or set dcgmExporter.hostNetwork: false")


def not_alone(program: str, title: str, others: Sequence[str]) -> Finding:
    fix = f"turn the {program} off there; or add its name to gpu_conflicts_keep"
    return Finding("exporter-not-alone", f"{title} holds more than the {program}", fix, list(dict.fromkeys(others)))


def in_use(title: str, pods: Iterable[Obj]) -> Finding:
    fix = (
        f"wait for these pods to end; or {ALLOW}: they run on, but no new GPU pod starts until the operator's "
        "plugin does"
    )
    seen = [f"pod {full_name(pod)}" for pod in pods]
    return Finding("change-interrupts-work", f"the device plugin in {title} serves running pods", fix, seen)
