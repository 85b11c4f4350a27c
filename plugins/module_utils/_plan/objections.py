"""Reasons not to let a change of the release onto these machines."""

from __future__ import annotations

from typing import Any, Collection, Iterator, Mapping, Sequence

from .._cluster import workloads
from .._cluster.api import Api
from .._cluster.objects import full_name
from .._findings import Finding, errors, listed
from .._host.kubelet import DOCKER
from .._model import supply
from .._model.consent import Consent
from .._release import guards
from .._release.change import Change
from .._release.operands import DRIVER, TOOLKIT, Operand
from .._release.site import Site
from .._runtime.containerd import SERVICE
from .._runtime.service import restart_stops_containers
from .._upgrade import marks
from .._upgrade.plan import not_managed
from .._values.tree import get
from . import fit, network, runtime, starting
from .machine import Machine

_HARM = (  # What one of the operator's components does to a node as it starts.
    *("runtime-restart-disruptive", "runtime-dropin-too-new", "runtime-type-missing", "runtime-option-case"),
    *("runtime-config-is-template", "mig-made-by-hand", "driver-takes-vfio-gpus", "driver-not-on-path"),
    *("driver-too-new", "driver-too-old", "driver-wrong-flavour", "driver-secure-boot"),
)


def to(
    api: Api, site: Site, change: Change, sound: Sequence[Machine], failed: Sequence[Machine], consent: Consent
) -> Iterator[Finding]:
    """Failing a host keeps the operator off it only if that is not there yet. So harm to any other stops the change."""
    harmed, judged = [], {machine.name for machine in sound}
    for machine in (*sound, *failed):
        starts = starting.on(machine, site, change)
        reached = starts and not starting.is_new(machine, site)
        if machine.name not in judged and not reached:
            continue
        found = [
            *fit.misfits(machine, site, change.effective, starts),
            *_restart(api, machine, change, starts, consent),
        ]
        harm = [finding for finding in errors(found) if reached and finding.code in _HARM]
        harmed += [machine.name] if harm else []
        yield from (finding.on(machine.name) for finding in (found if machine.name in judged else harm))
    if harmed:
        summary = f"the change to the release would reach {listed(harmed)}, and do harm there"
        yield Finding("change-unsuited", summary, "clear the causes on those nodes first; nothing was changed")
    yield from fit.mixed_os(sound, site, change.effective)
    yield from _claimed(api, consent.protected(item.name for item in sound if starting.is_new(item, site)))


def to_the_proxy(machines: Sequence[Machine], work: Mapping[str, Any], consent: Consent) -> Iterator[Finding]:
    """Where our proxy is there and changes, the restart is certain. Any other host may turn out to keep its own."""
    for machine in machines:
        view, change = machine.facts.runtime, work.get(machine.host, {}).get("change")
        restarts = view.has_our_proxy and change in (network.WRITE, network.REMOVE)
        if restarts and view.restart_stops_containers and not consent.allows(machine.name):
            yield restart_stops_containers(view.unit or SERVICE).on(machine.name)


def _restart(
    api: Api, machine: Machine, change: Change, starts: Collection[Operand], consent: Consent
) -> Iterator[Finding]:
    step, view = runtime.step(machine, change.effective), machine.facts.runtime
    restarts = step.pending if step else TOOLKIT in starts and not get(change.effective, "cdi.nriPluginEnabled")
    # Docker is reloaded, not restarted.
    if restarts and machine.runtime != DOCKER and view.restart_stops_containers and not consent.allows(machine.name):
        yield restart_stops_containers(view.unit or SERVICE, *map(full_name, workloads.pods_on(api, [machine.name])))


def _claimed(api: Api, nodes: Collection[str]) -> Iterator[Finding]:
    """A device plugin knows nothing of DRA, and would hand out the same GPUs again."""
    pods: dict[str, list[str]] = {}
    for pod in workloads.gpu_pods_on(api, nodes):
        if supply.gpu_use(pod) == supply.CLAIM:
            pods.setdefault(pod["spec"]["nodeName"], []).append(f"pod {full_name(pod)}")
    summary = "pods hold GPUs through DRA claims, and the operator's device plugin would hand those out again"
    yield from (
        Finding("change-interrupts-work", summary, guards.WAIT_OR_ALLOW, seen, node) for node, seen in pods.items()
    )


def driver_version(asked: str | None, change: Change, machines: Sequence[Machine]) -> Iterator[Finding]:
    """A first install takes the version that is asked for. After that, only an upgrade may change it."""
    coming = str(get(change.effective, "driver.version"))
    if asked and DRIVER.enabled(change.effective) and coming != asked:
        summary = f"gpu_operator_driver_version is {asked}, and the release has driver {coming}"
        yield Finding("driver-version-differs", summary, f"run `{marks.PLAYBOOK}` first, or correct the variable")
    for machine in machines if asked else ():
        if machine.has_driver and machine.hardware.driver != asked:
            yield not_managed(f"gpu_operator_driver_version is {asked}").on(machine.name)
