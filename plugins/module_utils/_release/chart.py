"""Get the operator's chart, and render it."""

from __future__ import annotations

import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from .._cluster.objects import Obj
from .._core.files import CERTIFICATE_BYTES, read_limited
from .._core.redact import redact_text
from .._findings import Finding, StopError
from .._values.chart import Chart, load
from .._values.check import Rendering
from .._values.files import UnreadableError, documents
from .._values.tree import Values
from .._values.versions import chart_version_problem
from .helm import Helm, as_text
from .request import Request

DEFAULT_VERSION = "v26.7.0"
_DOWNLOAD_SECONDS = 60


def is_fixed(reference: str) -> bool:
    """An archive or a folder is one version of the chart, whatever version is asked for."""
    return reference.endswith((".tgz", ".tar.gz")) or reference.startswith(("/", ".", "~")) or os.path.exists(reference)


def same_version(one: str, other: str) -> bool:
    return one.lstrip("v") == other.lstrip("v")


def fetch(helm: Helm, request: Request, version: str | None = None) -> Chart:
    """`version` counts if the request names none."""
    reference, problem = request.chart, chart_version_problem(request.version)
    if problem:
        raise StopError(Finding("options-invalid", f"the chart's version {problem}", "correct gpu_operator_version"))
    if is_fixed(reference) and "://" not in reference:
        path = os.path.abspath(os.path.expanduser(reference))
    else:
        path = _download(helm, request, request.version or version or DEFAULT_VERSION)
    try:
        return load(path)
    except UnreadableError as error:
        fix = "set gpu_operator_chart to the archive or folder of NVIDIA's gpu-operator chart"
        raise StopError(Finding("chart-unavailable", f"{reference} is not a chart", fix, [str(error)])) from error


def render(
    helm: Helm, chart: Chart, values: Values, name: str = "gpu-operator", namespace: str = "gpu-operator"
) -> Rendering:
    path = chart.path or _write_out(chart, helm.folder / "stored")
    outcome = helm.run("template", f"--namespace={namespace}", "--values=-", "--", name, path, stdin=as_text(values))
    return Rendering(error=outcome.error) if outcome.error else Rendering(documents(outcome.output))


def policy_of(objects: list[Obj]) -> Obj:
    return next((item for item in objects if item.get("kind") == "ClusterPolicy"), {})


def _write_out(chart: Chart, folder: Path) -> str:
    """A release's copy of its chart is enough to render the ClusterPolicy."""
    files = {name: text for name, text in chart.texts("templates").items() if ".." not in name}
    files.update(
        {"Chart.yaml": as_text({**chart.metadata, "dependencies": []}), "values.yaml": as_text(chart.defaults)}
    )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return str(folder)


def _download(helm: Helm, request: Request, version: str) -> str:
    """The proxy is given to this one call, so Helm's requests to the cluster never go through it."""
    reference, proxy = request.chart, request.proxy
    if "@" in urlsplit(reference).netloc or redact_text(reference) != reference:
        fix = "log in with `helm repo add` and name the chart as repository/chart; for OCI, use gpu_mirror's login"
        raise StopError(
            Finding("chart-unavailable", "a login in the chart's URL would show on Helm's command line", fix)
        )
    flags = [f"--destination={helm.folder}"]
    if proxy.ca:  # Helm then trusts nothing else, and a proxy need not re-sign every site.
        usual = ssl.get_default_verify_paths().cafile
        public = read_limited(usual, CERTIFICATE_BYTES).decode("latin-1") if usual else ""
        flags.append(f"--ca-file={helm.private_file('ca.pem', proxy.ca + public)}")
    if request.mirror.login and reference.startswith(f"oci://{request.mirror.registry.partition('/')[0]}/"):
        flags.append(f"--registry-config={helm.private_file('registry.json', request.mirror.docker_config())}")
    name = reference
    if not is_fixed(reference):
        flags += [] if "@sha256:" in reference else [f"--version={version}"]
        if reference.startswith(("http://", "https://")):
            repository, _, name = reference.rstrip("/").rpartition("/")
            flags.append(f"--repo={repository}")
    error = helm.run("pull", *flags, "--", name, env=proxy.environment(), seconds=_DOWNLOAD_SECONDS).error
    if error:
        summary = f"cannot download the chart {reference} {version}"
        raise StopError(Finding("chart-unavailable", summary, _advice(error, behind_proxy=bool(proxy.http)), [error]))
    return str(max(helm.folder.glob("*gz"), key=os.path.getmtime))


def _advice(error: str, *, behind_proxy: bool) -> str:
    if "x509" in error:
        return "set gpu_proxy.ca_file to the CA that signs for the proxy, or for the repository"
    if "Proxy Authentication Required" in error:
        return "check the user and password in gpu_proxy"
    if "not found" in error:
        return "check gpu_operator_chart and gpu_operator_version"
    check = "check gpu_proxy" if behind_proxy else "behind a proxy, set gpu_proxy"
    return f"{check}; with no way out, set gpu_operator_chart to a local archive"
