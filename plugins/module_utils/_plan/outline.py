"""What the later roles will do, as options for them and as steps for people."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Collection, Mapping, Sequence

from .._cluster.api import Api
from .._cluster.nodes import is_cordoned
from .._cluster.objects import name_of
from .._cluster.workloads import gpu_pods_on
from .._core.redact import redact
from .._model.plan import Step
from .._release import guards, holds
from .._release.change import INSTALL, NOTHING, UPGRADE, Change
from .._release.site import Site
from .._release.summary import changed_lines
from . import runtime, starting, steps
from .machine import Machine


def of(
    api: Api,
    site: Site,
    change: Change,
    ready: Sequence[Machine],
    plan: Mapping[str, Any],
    earlier: Mapping[str, Any] | None,
    to_uncordon: Collection[str],
) -> dict[str, Any]:
    """`plan` has the conflicts and the proxy. Under --check, an `earlier` batch would have changed the release."""
    values, names = change.effective, [machine.name for machine in ready]
    held = holds.decide(site.nodes.values(), set(names), first_install=change.action == INSTALL and not earlier)
    hold, lift = (
        list(map(name_of, held.place)),
        names if earlier and change.action == INSTALL else list(map(name_of, held.lift)),
    )
    handlers = {machine.host: runtime.step(machine, values) for machine in ready}
    todo: list[Step] = []
    for machine in ready:
        starts = starting.on(machine, site, change) if starting.is_new(machine, site) or not earlier else ()
        proxy = plan["runtime_proxy"]["hosts"].get(machine.host, {})
        todo += steps.on_a_host(machine, values, handlers[machine.host], proxy, starts)
    done = [Step(**step) for step in earlier["changes"]] if earlier else []
    todo += [step for step in (Step(**item) for item in plan["conflicts"]["changes"]) if step not in done]
    if not earlier:
        hit = {cause: gpu_pods_on(api, nodes) for cause, nodes in guards.disruptions(site, change).items()}
        todo += steps.release(site, change, hit)
    todo += steps.node_labels(hold, lift)
    todo += (steps.uncordon(machine) for machine in ready if machine.name in to_uncordon and is_cordoned(machine.node))
    return {
        "release": {
            "name": site.name,
            "namespace": site.namespace,
            "action": NOTHING if earlier else change.action,
            "version": change.chart.version,
            "changes": changed_lines(site, change) if change.action == UPGRADE and not earlier else [],
            "in_earlier_batch": bool(earlier),
        },
        "release_values": redact(change.values),
        "derived_values": change.record.derived if change.action == INSTALL else {},
        "runtime": {host: vars(step) for host, step in handlers.items() if step},
        "hold": hold,
        "lift": lift,
        "changes": list(map(asdict, todo)),
    }
