"""The plan for a change board: what is written, removed, restarted or reloaded, who feels it, and the way back."""

from __future__ import annotations

from typing import Any, Collection, Iterator, Mapping, Sequence

from .._cluster.objects import Obj, full_name, labels_of, name_of
from .._findings import listed
from .._host.files import SETTINGS_FOLDER
from .._host.kubelet import CRIO, DOCKER
from .._model.plan import Step
from .._release import guards, holds
from .._release.apply import POD_SECURITY
from .._release.change import INSTALL, NOTHING, Change
from .._release.operands import DRIVER, EXPORTER, PLUGIN, TOOLKIT, Operand
from .._release.site import Site
from .._runtime.units import NAMES
from .._values.tree import Values, get
from . import network, starting
from .machine import Machine
from .runtime import RuntimeStep

_UNINSTALL = "the playbook uninstall"
_NONE = "none"
_WHILE_IT_RESTARTS = {
    PLUGIN: "no GPU pod can start for some seconds",
    EXPORTER: "GPU metrics have a gap",
    TOOLKIT: "no pod can start for some seconds",
}


def on_a_host(
    machine: Machine, values: Values, handler: RuntimeStep | None, proxy: Mapping[str, Any], starts: Collection[Operand]
) -> Iterator[Step]:
    """`proxy` is the host's part of the plan's `runtime_proxy`."""
    host, unit, felt = machine.host, _unit(machine), _restart_is_felt_by(machine)
    if handler and handler.pending:
        what = "the runtime nvidia" + " (as the default)" * handler.set_as_default
        undo = f"{_UNINSTALL}, or container_toolkit_config with state: absent"
        if machine.runtime == DOCKER:
            yield Step(host, f"write {what} into {_config(machine)}, and reload {unit}", "pods keep running", undo)
        elif machine.platform.generates_config:
            yield Step(host, f"restart {unit}, so that it adds {what} to {_config(machine)}", felt, undo)
        else:
            yield Step(host, f"write {what} into {_config(machine)}, and restart {unit}", felt, undo)
    if proxy.get("change"):
        yield _proxy(machine, proxy)
    if DRIVER in starts and not machine.has_driver:
        action = f"the operator builds and loads the kernel module of driver {get(values, 'driver.version')}"
        yield Step(host, action, "no GPU pod can run meanwhile", "as for the release")
    if TOOLKIT in starts:
        action = "the operator's toolkit writes /usr/local/nvidia/toolkit"
        if get(values, "cdi.nriPluginEnabled"):
            yield Step(host, action, _NONE, "as for the release")
        else:
            verb, felt = ("reloads", "pods keep running") if machine.runtime == DOCKER else ("restarts", felt)
            action += f", adds the runtime nvidia to {_config(machine)} or a drop-in, and {verb} {unit}"
            yield Step(host, action, felt, "as for the release; the toolkit takes its runtime out as it ends")


def release(site: Site, change: Change, gpu_pods: Mapping[str, Sequence[Obj]]) -> Iterator[Step]:
    """`gpu_pods` has those that each of `guards.disruptions` would hit."""
    name = f"the release {site.namespace}/{site.name}"
    if change.action == INSTALL and POD_SECURITY not in (
        labels_of(site.namespace_object) if site.namespace_object else ()
    ):
        action = f"{'label' if site.namespace_object else 'create'} the namespace {site.namespace}, for privileged pods"
        yield Step(None, action, _NONE, _UNINSTALL)
    for kind, item in change.objects:
        undo = "run again with the earlier gpu_proxy and gpu_mirror"
        yield Step(None, f"write the {kind.kind} {full_name(item)}", "each reads it when it next starts", undo)
    if change.action == NOTHING:
        return
    crds = list(map(name_of, change.chart.crds(change.effective))) if change.new_chart else []
    if crds:
        undo = _UNINSTALL if change.action == INSTALL else "run again with the earlier gpu_operator_version"
        yield Step(None, f"write the CRDs {listed(crds)}", _NONE, undo)
    if not site.release:
        felt = "the operator's pods start on GPU nodes" + ", and NFD's on all" * bool(
            get(change.effective, "nfd.enabled")
        )
        yield Step(None, f"install {name}, chart {change.chart.version}", felt, _UNINSTALL)
        return
    back = site.release.deployed_revision
    undo = (
        f"helm rollback {site.name} {back} --namespace {site.namespace}, and restore your settings"
        if back
        else _UNINSTALL
    )
    hits = [
        f"it {cause}, " + (f"which interrupts {listed(map(full_name, pods))}" if pods else "and no GPU pod runs there")
        for cause, pods in gpu_pods.items()
    ]
    yield Step(
        None, f"upgrade {name}, at chart {change.chart.version}", "; ".join(hits) or "GPU pods keep running", undo
    )
    for operand in starting.restarted(change):
        nodes = [node for node in guards.served(site) if labels_of(site.nodes[node]).get(operand.label) == "true"]
        if nodes:
            also = ", which restarts the container runtime," * (operand is TOOLKIT)
            felt = "no GPU pod can run meanwhile" if operand is DRIVER else _WHILE_IT_RESTARTS.get(operand, _NONE)
            yield Step(
                None, f"the operator restarts its {operand.title}{also} on {listed(nodes)}", felt, "as for the release"
            )


def node_labels(hold: Collection[str], lift: Collection[str]) -> Iterator[Step]:
    label = f"{holds.LABEL}=false"
    if hold:
        action = f"keep the operator off {listed(hold)}, with the label {label}"
        yield Step(None, action, _NONE, "it goes when the node passes preflight, in a later batch or run")
    if lift:
        action = f"let the operator onto {listed(lift)}, by removing the label {label}"
        yield Step(None, action, "the operator's pods start there", f"kubectl label node NAME {label}")


def uncordon(machine: Machine) -> Step:
    return Step(machine.host, "uncordon its Node, if it passes", "any pod can then be placed there", "kubectl cordon")


def _proxy(machine: Machine, work: Mapping[str, Any]) -> Step:
    unit, felt, file = _unit(machine), _restart_is_felt_by(machine), f"{SETTINGS_FOLDER}/runtime.env"
    undo = "run again with the earlier gpu_proxy, or with none"
    if work["change"] == network.REMOVE:
        return Step(machine.host, f"remove {SETTINGS_FOLDER} and our drop-in, and restart {unit}", felt, undo)
    if machine.facts.runtime.has_our_proxy:
        only = "only if the proxy's password has changed: " * (work["change"] == network.IF_NEW_PASSWORD)
        return Step(machine.host, f"{only}write {file}, and restart {unit}", felt, undo)
    action = (
        f"write {file} and a systemd drop-in, reload systemd, and restart {unit}; "
        "a working proxy of the runtime's own is kept instead"
    )
    felt += f"; the reload can cut {listed(work['gpu_pods'])} off from their GPUs" if work["gpu_pods"] else ""
    return Step(machine.host, action, felt, undo)


def _unit(machine: Machine) -> str:
    own = machine.facts.runtime.unit or " or ".join(machine.platform.units)
    return own or NAMES.get(machine.runtime, (machine.runtime,))[0]


def _config(machine: Machine) -> str:
    return machine.facts.runtime.config_path or f"the config of {machine.runtime}"


def _restart_is_felt_by(machine: Machine) -> str:
    stops = machine.runtime != CRIO and machine.facts.runtime.restart_stops_containers
    if stops:
        return "every container on the node stops"
    return "pods keep running" + (", unless that unit's KillMode stops them" if stops is None else "")
