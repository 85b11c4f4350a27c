"""Reasons not to make a change to the release. Preflight and the release module ask the same questions."""

from __future__ import annotations

import difflib
from typing import Collection, Iterator

from .._cluster.api import Api
from .._cluster.nodes import DEPLOY, has_gpu
from .._cluster.objects import full_name, labels_of
from .._cluster.workloads import gpu_pods_on
from .._findings import WARNING, Finding, listed
from .._redact import redact
from .._values.tree import env_of, get, leaves
from . import chart as charts
from .change import INSTALL, NOTHING, UPGRADE, Change, Request, diff
from .operands import DRIVER
from .proxy import SECRET_NAME
from .site import Site

POD_SECURITY = "pod-security.kubernetes.io/enforce"
ALLOW = "set gpu_allow_disruption: true"


def check(api: Api, site: Site, request: Request, change: Change, scope: Collection[str] | None) -> list[Finding]:
    """`scope` has the nodes of this run, or is None for all."""
    findings = [*_release_state(site), *_chart(request, change), *_proxy(request, change)]
    if change.action == INSTALL:
        findings += _pod_security(site)
    if change.action == UPGRADE:
        findings += _hand_edits(site, change)
    if change.action == UPGRADE and not request.allow_disruption:
        findings += [*_reach(site, change, scope), *_running_work(api, site, change)]
    return findings


def served(site: Site) -> list[str]:
    """The GPU nodes that the operator acts on."""
    return [
        name
        for name, node in site.nodes.items()
        if has_gpu(node) and labels_of(node).get(f"{DEPLOY}operands") != "false"
    ]


def _release_state(site: Site) -> Iterator[Finding]:
    release = site.release
    if release and release.status not in ("deployed", "failed"):
        back = release.deployed_revision
        command = f"helm rollback {release.name} {back}" if back else f"helm uninstall {release.name}"
        yield Finding(
            "release-pending",
            f"the Helm release {release.namespace}/{release.name} is in the middle of an operation",
            f"if no other helm is running, run `{command} --namespace {release.namespace}`, then run again",
            [f"revision {release.revision} is {release.status}"],
        )


def _chart(request: Request, change: Change) -> Iterator[Finding]:
    if (
        request.version
        and charts.is_fixed(request.chart)
        and not charts.same_version(request.version, change.chart.version)
    ):
        summary = f"{request.chart} is version {change.chart.version}, so the version {request.version} has no effect"
        yield Finding("chart-version-ignored", summary, "drop gpu_operator_version", severity=WARNING)
    if change.action != NOTHING and not change.new:
        fix = "use NVIDIA's gpu-operator chart, and leave clusterPolicy.deployCR on"
        yield Finding("chart-has-no-policy", "with these values the chart makes no ClusterPolicy", fix)


def _proxy(request: Request, change: Change) -> Iterator[Finding]:
    if not (request.proxy.has_password and DRIVER.enabled(change.effective)):
        return
    if "secretEnv" not in get(change.chart.defaults, "driver", {}):
        summary = (
            f"chart {change.chart.version} has no driver.secretEnv, so the proxy's password would be stored in the open"
        )
        yield Finding(
            "proxy-secret-unsupported", summary, "use chart v25.10.0 or later, or a proxy that needs no password"
        )
    elif get(change.values, "driver.secretEnv") != SECRET_NAME:
        summary = "your driver.secretEnv takes the place of the Secret that carries the proxy's password to the driver"
        yield Finding("proxy-overridden", summary, "put the six proxy variables in your Secret too", severity=WARNING)
    elif env_of(change.values, "driver").keys() & request.proxy.environment().keys():
        summary = "proxy variables in driver.env outrank gpu_proxy"
        yield Finding("proxy-overridden", summary, "take them out of driver.env", severity=WARNING)


def _pod_security(site: Site) -> Iterator[Finding]:
    level = labels_of(site.namespace_object).get(POD_SECURITY, "privileged") if site.namespace_object else "privileged"
    if level != "privileged":
        yield Finding(
            "namespace-not-privileged",
            f"Pod Security in the namespace {site.namespace} would refuse the operator's pods",
            f"kubectl label --overwrite namespace {site.namespace} {POD_SECURITY}=privileged",
            [f"namespace {site.namespace}: {POD_SECURITY}={level}"],
        )


def _hand_edits(site: Site, change: Change) -> Iterator[Finding]:
    """Helm patches only the fields that it changes, so a hand edit is lost only where the two meet."""
    old, new = dict(leaves(change.old)), dict(leaves(change.new))
    shown_new = dict(leaves(redact(change.new)))
    live = site.policy["spec"] if site.policy else {}
    shown_live = dict(leaves(redact(live)))
    seen = [
        f"spec.{'.'.join(path)} is {shown_live[path]}, and would become {shown_new.get(path)}"
        for path, value in leaves(live)
        # A scalar that the chart never rendered is most likely a default of the CRD.
        if (path in old or isinstance(value, list))
        and old.get(path) != new.get(path)
        and value not in (old.get(path), new.get(path), [])
    ]
    if seen:
        fix = "copy the edit into gpu_operator_values to keep it, or undo it in the ClusterPolicy"
        yield Finding(
            "policy-edited", "this change would overwrite an edit that was made to the ClusterPolicy", fix, seen
        )


def _reach(site: Site, change: Change, scope: Collection[str] | None) -> Iterator[Finding]:
    outside = [] if scope is None else sorted(set(served(site)).difference(scope))
    sides = diff(site, change)
    lines = difflib.ndiff(sides["before"].splitlines(), sides["after"].splitlines())
    changed = [line for line in lines if line[0] in "+-"] if outside else []
    if outside:
        summary = f"the release would change, and that reaches nodes outside this run: {listed(outside)}"
        yield Finding(
            "change-beyond-limit", summary, f"run on all GPU nodes, or {ALLOW}; it can restart their operands", changed
        )


def _running_work(api: Api, site: Site, change: Change) -> Iterator[Finding]:
    old, new = change.old, change.new
    if any(get(old, key) != get(new, key) for key in ("migManager.config", "mig")):
        cause, nodes = "changes MIG", served(site)
    elif DRIVER.enabled(old) and DRIVER.restarts(old, new):
        cause, nodes = (
            "reloads the driver",
            [name for name in served(site) if labels_of(site.nodes[name]).get(DRIVER.label) == "true"],
        )
    else:
        return
    pods = [f"pod {full_name(pod)} on {pod['spec']['nodeName']}" for pod in gpu_pods_on(api, nodes)]
    if pods:
        fix = f"wait for these pods to end; or {ALLOW}, which interrupts them"
        yield Finding("change-interrupts-work", f"the change to the release {cause} under running GPU pods", fix, pods)
