"""Get the operator's chart, and render it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass

from .._cluster.objects import Obj
from .._findings import Finding, StopError
from .._values.files import documents
from .._values.tree import Values, merge
from .helm import Helm
from .proxy import Proxy

DEFAULT_VERSION = "v26.7.0"
_DOWNLOAD_SECONDS = 60


@dataclass(frozen=True)
class Chart:
    path: str
    version: str
    defaults: Values


def is_fixed(reference: str) -> bool:
    """An archive or a folder is one version of the chart, whatever version is asked for."""
    return reference.endswith((".tgz", ".tar.gz")) or reference.startswith(("/", ".", "~")) or os.path.exists(reference)


def same_version(one: str, other: str) -> bool:
    return one.lstrip("v") == other.lstrip("v")


def fetch(helm: Helm, reference: str, version: str, proxy: Proxy) -> Chart:
    if is_fixed(reference) and "://" not in reference:
        path = os.path.abspath(os.path.expanduser(reference))
    else:
        path = _download(helm, reference, version, proxy)
    shown = [helm.run("show", part, path) for part in ("chart", "values")]
    if shown[0].error:
        fix = "set gpu_operator_chart to the archive or folder of NVIDIA's gpu-operator chart"
        raise StopError(Finding("chart-unavailable", f"{reference} is not a chart", fix, [shown[0].error]))
    return Chart(path, str(documents(shown[0].output)[0]["version"]), merge(*documents(shown[1].output)))


def render(helm: Helm, chart: Chart, values: Values, *flags: str) -> list[Obj]:
    outcome = helm.run("template", *flags, chart.path, "--values=-", stdin=json.dumps(values))
    if outcome.error:
        summary = "the chart does not render with these values"
        raise StopError(
            Finding("chart-render-failed", summary, "correct gpu_operator_values", outcome.error.splitlines()[:3])
        )
    return documents(outcome.output)


def policy_spec(objects: list[Obj]) -> Obj:
    return next((item["spec"] for item in objects if item.get("kind") == "ClusterPolicy"), {})


def _download(helm: Helm, reference: str, version: str, proxy: Proxy) -> str:
    """The proxy is given to this one call, so Helm's requests to the cluster never go through it."""
    flags = [f"--destination={helm.folder}", *([f"--ca-file={proxy.ca_file}"] if proxy.ca_file else [])]
    name = reference
    if not is_fixed(reference):
        flags.append(f"--version={version}")
        if reference.startswith(("http://", "https://")):
            repository, _, name = reference.rstrip("/").rpartition("/")
            flags.append(f"--repo={repository}")
    error = helm.run("pull", *flags, "--", name, env=proxy.environment(), seconds=_DOWNLOAD_SECONDS).error
    if error:
        check = "check gpu_proxy" if proxy.http else "behind a proxy, set gpu_proxy"
        fix = (
            "check gpu_operator_chart and gpu_operator_version"
            if "not found" in error
            else f"{check}; with no way out, set gpu_operator_chart to a local archive"
        )
        raise StopError(Finding("chart-unavailable", f"cannot download the chart {reference} {version}", fix, [error]))
    return str(next(helm.folder.glob("*gz")))
