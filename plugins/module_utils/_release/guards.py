"""Reasons not to make a change to the release. Preflight and the release module ask the same questions."""

from __future__ import annotations

from typing import Collection, Iterator

from .._cluster.api import Api
from .._cluster.nodes import has_gpu, operands_off
from .._cluster.objects import full_name, labels_of
from .._cluster.workloads import gpu_pods_on
from .._findings import ERROR, INFO, WARNING, Finding, listed
from .._model.consent import Consent
from .._upgrade import marks
from . import chart as charts
from . import disruption, network, review
from .apply import POD_SECURITY
from .change import INSTALL, NOTHING, UPGRADE, Change
from .helm import Helm
from .request import Request
from .site import Site, is_before_1_9
from .summary import changed_lines

ALLOW = "set gpu_allow_disruption: true"
WAIT_OR_ALLOW = f"wait for these pods to end; or {ALLOW} for their nodes, which interrupts them"


def check(
    api: Api, helm: Helm, site: Site, request: Request, change: Change, scope: Collection[str] | None
) -> list[Finding]:
    """`scope` has the nodes of this run, or is None for all."""
    findings = [*_release_state(site), *review.findings(api, helm, site, request, change)]
    if change.rendering.error:
        return findings
    findings += [*_chart(request, change), *network.overridden(request, change.effective)]
    findings += change.policy.clashes(change.rendered, change.chart, change.record.applied)
    if change.action != NOTHING:
        findings += helm.too_old()
    if change.action == INSTALL:
        findings += _pod_security(site)
    if site.release and (change.action == UPGRADE or change.objects):
        consent = request.consent(site.nodes)
        findings += _reach(site, change, scope, consent)
        findings += () if request.steered else _running_work(api, site, change, consent)
    if site.release and not request.steered:
        findings += marks.unsteered(site.nodes.values(), change.old, change.new)
    return findings


def served(site: Site) -> list[str]:
    """The GPU nodes that the operator acts on."""
    return [name for name, node in site.nodes.items() if has_gpu(node) and not operands_off(node)]


def disruptions(site: Site, change: Change) -> dict[str, list[str]]:
    if not site.release or change.action != UPGRADE:
        return {}
    old = disruption.Side(change.old, site.release.values, site.release.objects)
    new = disruption.Side(change.new, change.values, change.rendering.objects)
    return disruption.causes(old, new, {name: site.nodes[name] for name in served(site)})


def _release_state(site: Site) -> Iterator[Finding]:
    release = site.release
    if release and release.left_pending_by_us:
        summary = f"another run is changing the release {release.namespace}/{release.name}, or was interrupted"
        yield Finding(
            "release-in-progress", summary, "nothing to do: this run waits for it, or takes over", severity=INFO
        )
    elif release and release.status not in ("deployed", "failed"):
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
        # A chart from git does not know its version.
        harmless = not change.new_chart or change.chart.version.endswith("-devel")
        fix = "drop gpu_operator_version, or name the chart of that version"
        yield Finding("chart-version-ignored", summary, fix, severity=WARNING if harmless else ERROR)
    if is_before_1_9(change.chart):
        yield Finding("operator-too-old", "the chart is v1.8 or older", "use a later one")
    if change.action != NOTHING and not change.rendered:
        fix = "use NVIDIA's gpu-operator chart, and leave clusterPolicy.deployCR on"
        yield Finding("chart-has-no-policy", "with these values the chart makes no ClusterPolicy", fix)


def _pod_security(site: Site) -> Iterator[Finding]:
    level = labels_of(site.namespace_object).get(POD_SECURITY, "privileged") if site.namespace_object else "privileged"
    if level != "privileged":
        yield Finding(
            "namespace-not-privileged",
            f"Pod Security in the namespace {site.namespace} would refuse the operator's pods",
            f"kubectl label --overwrite namespace {site.namespace} {POD_SECURITY}=privileged",
            [f"namespace {site.namespace}: {POD_SECURITY}={level}"],
        )


def _reach(site: Site, change: Change, scope: Collection[str] | None, consent: Consent) -> Iterator[Finding]:
    outside = [] if scope is None else consent.protected(set(served(site)).difference(scope))
    if outside:
        summary = f"the release would change, and that reaches nodes outside this run: {listed(outside)}"
        yield Finding(
            "change-beyond-limit",
            summary,
            f"run on all GPU nodes, or {ALLOW}; it can restart their operands",
            [
                *changed_lines(site, change),
                *(f"{kind.kind} {full_name(item)} changes" for kind, item in change.objects),
            ],
        )


def _running_work(api: Api, site: Site, change: Change, consent: Consent) -> Iterator[Finding]:
    for cause, nodes in disruptions(site, change).items():
        pods = [
            f"pod {full_name(pod)} on {pod['spec']['nodeName']}" for pod in gpu_pods_on(api, consent.protected(nodes))
        ]
        if pods:
            summary = f"the change to the release {cause} under running GPU pods"
            yield Finding("change-interrupts-work", summary, WAIT_OR_ALLOW, pods)
