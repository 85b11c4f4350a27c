"""The change to the release that a driver upgrade is, and the reasons not to make it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Collection, Iterator, Sequence

from .._cluster.api import Api
from .._cluster.objects import Obj, search
from .._findings import Finding, StopError, errors, listed
from .._plan import fit
from .._plan.machine import Machine
from .._release import change as changes
from .._release import guards
from .._release.change import UPGRADE, Change
from .._release.helm import Helm
from .._release.operands import DRIVER
from .._release.request import Request
from .._release.site import Site
from .._release.summary import changed_lines
from .._values.tree import flatten, get, merge, nest, subtract
from .._values.versions import driver_version_problem
from . import drivers

_KEY = "driver.version"
_PATH = ("driver", "version")


@dataclass(frozen=True)
class Target:
    site: Site
    change: Change
    findings: list[Finding]

    @property
    def version(self) -> str:
        return str(get(self.change.new, _KEY))

    @property
    def policy(self) -> Obj:
        found: Obj = get(self.change.new, "driver.upgradePolicy", {})
        return found

    @property
    def reloads(self) -> bool:
        return DRIVER.restarts(self.change.old, self.change.new)

    def would_keep(self, now: drivers.Drivers, pod: Obj) -> bool:
        """Is this driver pod current, once the release has changed?"""
        only_version = not DRIVER.restarts(merge(self.change.old, nest(_KEY, self.version)), self.change.new)
        return drivers.runs(pod["spec"], self.version) and (only_version if self.reloads else now.is_newest(pod))


def prepare(api: Api, helm: Helm, site: Site, request: Request, asked: str | None, scope: Collection[str]) -> Target:
    """The settings count as in any other run. The version that is `asked` for is not one of them, so it stays."""
    own, running = get(request.settings.values, _KEY), search(f"spec.{_KEY}", site.policy)
    require_one_version(asked, own)
    settled = site.release and site.release.status == "deployed" and asked in (None, running)
    extra = {} if own or settled else nest(_KEY, asked or running)
    settings = replace(request.settings, values=merge(request.settings.values, extra))
    request = replace(request, settings=settings, steered=True)
    change = changes.prepare(api, helm, site, request, lambda _chart: {})
    if change.action == UPGRADE and (own or extra):  # A version that was patched into the ClusterPolicy gives way.
        edits = {path: value for path, value in change.policy.edits.items() if path != _PATH}
        change = replace(change, policy=replace(change.policy, edits=edits))
    findings = guards.check(api, helm, site, request, change, scope)
    if not errors(findings):
        findings += [*unsupported(change.old, change.new), *_not_alone(site, change)]
    record = replace(change.record, applied=subtract(change.record.applied, extra, same_value=False))
    return Target(site, replace(change, record=record) if extra else change, findings)


def misfits(target: Target, machines: Sequence[Machine]) -> list[Finding]:
    """One node that the driver does not suit stops all: its next driver pod would be a new one, held or not."""
    values = target.change.effective
    found = [item.on(machine.name) for machine in machines for item in fit.operators_driver(machine, values)]
    found += fit.mixed_os(machines, target.site, values)
    if errors(found):
        summary = f"driver {target.version} does not suit {listed(item.node or '' for item in errors(found))}"
        found.append(Finding("driver-unsuited", summary, "choose a version that suits all nodes; nothing was changed"))
    return found


def unsupported(old: Obj, new: Obj) -> Iterator[Finding]:
    """Where the operator has no upgrade controller for the ClusterPolicy's driver."""
    reasons = {
        "driver.useNvidiaDriverCRD": (True, "change the version in each NVIDIADriver"),
        "sandboxWorkloads.enabled": (True, "change driver.version with `site`, and delete each node's driver pod"),
        "driver.upgradePolicy.autoUpgrade": (False, "turn it on with `site` first"),
        "driver.enabled": (False, "turn the operator's driver off with `site`"),
    }
    for key, (bad, fix) in reasons.items():
        if bad in (bool(get(spec, key, key == "driver.enabled")) for spec in (old, new)):
            summary = f"the operator's upgrade cannot be steered with {key}: {str(bad).lower()}"
            yield Finding("driver-upgrade-unsupported", summary, fix)


def require_one_version(asked: str | None, own: object) -> None:
    problem = driver_version_problem(asked)
    if problem:
        fix = 'give it in quotes, as in "595.91.07"; for a precompiled driver, give the branch'
        raise StopError(Finding("options-invalid", f"the driver version {problem}", fix))
    if asked and own and str(own) != asked:
        summary = f"your values set {_KEY} to {own}, so the next `site` would undo an upgrade to {asked}"
        raise StopError(Finding("driver-version-pinned", summary, "change it in your values, or drop it there"))


def _not_alone(site: Site, change: Change) -> Iterator[Finding]:
    """Any other change would reach all nodes at once."""
    old, new = flatten(site.release.values if site.release else {}), flatten(change.values)
    if change.new_chart or any(path[0] != "driver" and old.get(path) != new.get(path) for path in {*old, *new}):
        yield Finding(
            "driver-upgrade-not-alone",
            "your settings would change more of the release than its driver",
            "use the settings of the last `site`; or run `site` first, with the driver's version as it is",
            changed_lines(site, change),
        )
