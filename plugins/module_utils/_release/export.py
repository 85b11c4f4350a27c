"""The smallest values that reproduce a cluster's ClusterPolicy, without secrets."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Callable, Iterator

import yaml

from .._cluster.api import Api
from .._cluster.objects import Obj, labels_of, name_of, search
from .._cluster.resources import CONFIG_MAPS
from .._core.files import MIB, read_limited
from .._core.redact import HIDDEN, is_flag, redact
from .._entry import Call
from .._findings import INFO, WARNING, Finding, StopError, result
from .._values.chart import Chart
from .._values.loader import UnreadableError, load_all
from .._values.schema import as_stored
from .._values.tree import Path, Values, at, dotted, flatten, get, is_variable, leaves, merge, nest, unflatten
from . import chart as charts
from . import edits, network
from . import site as sites
from .change import CONFIG_DIGEST
from .edits import Flat
from .helm import Helm, workspace
from .named import named_objects
from .request import Request

_FILE_BYTES = 8 * MIB
_CHARTS_OWN = (("daemonsets", "labels", "helm.sh/chart"), ("daemonsets", "labels", "app.kubernetes.io/managed-by"))
_OUR_NAMES = [name for _, name in network.OBJECTS]


@dataclass(frozen=True)
class _Source:
    """`values` are the release's, or None if there is only a ClusterPolicy."""

    title: str
    chart: Chart
    policy: Obj
    values: Values | None
    config_map: Callable[[str], Obj | None]


def run(call: Call) -> dict[str, Any]:
    request = Request.from_params(call.params)
    with workspace() as helm:
        path = call.params["policy_file"]
        source = _from_file(helm, request, path) if path else _from_cluster(helm, request, call.params)
        chart = source.chart

        def render(values: Values) -> Flat:
            rendering = charts.render(helm, chart, values)
            if rendering.error:
                fix = "set gpu_operator_chart or gpu_operator_version to the chart that the cluster ran"
                raise StopError(
                    Finding(
                        "chart-render-failed",
                        f"chart {chart.version} cannot reproduce this ClusterPolicy",
                        fix,
                        [rendering.error],
                    )
                )
            return edits.spec_of(chart.schema(source.policy), rendering.objects)

        target = flatten(as_stored(chart.schema(source.policy), source.policy)["spec"])
        values = _with_plugin_config(reproduce(chart, source.values or {}, target, render), source)
        unmatched = [dotted(path) for path in _differences(target, render(values))]
        unmatched += [dotted(path) for path in flatten(source.policy["spec"]) if path not in target]
    values, left_out = without_secrets(values)
    findings = list(_notes(source, values, left_out, unmatched))
    header = f"# From {source.title}. Use it with gpu_operator_version: {chart.version}\n"
    return result(
        findings, release_values=values, version=chart.version, content=header + yaml.dump(values, Dumper=_Dumper)
    )


def reproduce(chart: Chart, start: Values, target: Flat, render: Callable[[Values], Flat]) -> Values:
    """First what the target has, since a switch can take other fields away. Then what it still lacks."""
    flat = _flat(start)
    for present in (True, False):
        for path in _differences(target, render(unflatten(flat))):
            key = chart.value_for(path)
            if (
                key
                and (path in target) == present
                and (present or is_variable(path) or at(chart.defaults, key) or key in flat)
            ):
                flat[key] = target.get(path)
                if is_variable(key):  # A list replaces the chart's own whole, and keeps its order.
                    flat = {other: value for other, value in flat.items() if other[:-1] != key[:-1]}
                    flat.update(
                        {(*key[:-1], other[-1]): value for other, value in target.items() if other[:-1] == path[:-1]}
                    )
    kept = unflatten(
        {path: value for path, value in flat.items() if chart.reads.covers(path) and path[-1] != CONFIG_DIGEST}
    )
    return _beyond(kept, chart.defaults)


def without_secrets(tree: Any, path: Path = ()) -> tuple[Any, list[Path]]:
    """Also without the names of our own objects, which gpu_proxy and gpu_mirror bring back."""
    kept, gone, shown = {}, [], redact(tree, str(path[-1]) if path else "")
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(tree, dict) and value and isinstance(value, (dict, list)):
            rest, more = without_secrets(value, (*path, key))
            gone += more
            kept.update({key: rest} if rest else {})
        elif shown[key] != value or get(value, "name", value) in _OUR_NAMES:
            gone.append((*path, get(value, "name") if path[-1:] == ("env",) else key))
            if isinstance(key, int) and shown[key] == HIDDEN and is_flag(kept.get(key - 1)):
                del kept[key - 1]  # It would take the next argument for its value.
        else:
            kept[key] = value
    return kept if isinstance(tree, dict) else list(kept.values()), gone


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _flat(values: Values) -> Flat:
    """With the nulls and empty lists, which drop a default."""
    return {**{path: value for path, value in leaves(values) if not value}, **flatten(values)}


def _beyond(values: Values, defaults: Any) -> Values:
    rest = {}
    for key, value in values.items():
        default = at(defaults, (key,))
        left = _beyond(value, default) if isinstance(value, dict) else value
        if left != {} and left != default and (left not in (None, "", []) or default):
            rest[key] = left
    return rest


def _differences(target: Flat, rendered: Flat) -> list[Path]:
    return [
        path
        for path in {**target, **rendered}
        if target.get(path) != rendered.get(path)
        and path not in _CHARTS_OWN
        and path[-1] != CONFIG_DIGEST
        and not (target.get(path) is False and path not in rendered)
    ]


def _with_plugin_config(values: Values, source: _Source) -> Values:
    name = get(values, "devicePlugin.config.name")
    data = search("data", source.config_map(name)) if name else None
    if not data:
        return values
    return merge(
        values, nest("devicePlugin.config.data", None), nest("devicePlugin.config", {"create": True, "data": data})
    )


def _notes(source: _Source, values: Values, left_out: list[Path], unmatched: list[str]) -> Iterator[Finding]:
    if unmatched:
        summary = f"no value of chart {source.chart.version} reproduces these fields of the ClusterPolicy"
        yield Finding(
            "export-incomplete",
            summary,
            "patch them in after the install, if you need them",
            unmatched,
            severity=WARNING,
        )
    if left_out:
        summary = "secrets, and what gpu_proxy and gpu_mirror set, are left out"
        yield Finding(
            "export-secrets-left-out",
            summary,
            "set them again on the new cluster",
            list(map(dotted, left_out)),
            severity=WARNING,
        )
    needed = [
        f"{kind.kind} {name}, for {dotted(path)}"
        for path, kind, name in named_objects(values)
        if not at(values, (*path[:-1], "create"))
    ]
    if needed:
        yield Finding(
            "export-needs-objects",
            "the values name objects that they do not hold",
            "create them on the new cluster first",
            needed,
            severity=WARNING,
        )
    if source.values is None:
        summary = "a ClusterPolicy says nothing about NFD, or about the operator's own pod"
        yield Finding(
            "export-policy-only", summary, "nothing to do: a first install derives those values", severity=INFO
        )


def _from_cluster(helm: Helm, request: Request, params: dict[str, Any]) -> _Source:
    api = Api(params)
    site = sites.observe(api, params["namespace"])
    release = site.release
    namespace = search("status.namespace", site.policy) or site.namespace

    def config_map(name: str) -> Obj | None:
        return api.get(CONFIG_MAPS, name, namespace)

    if release:
        policy = {**charts.policy_of(release.objects), **(site.policy or {})}
        if policy:
            return _Source(
                f"the Helm release {site.namespace}/{site.name}", release.chart, policy, release.values, config_map
            )
    if not site.policy:
        raise StopError(
            Finding(
                "operator-not-found",
                "the cluster has no ClusterPolicy",
                "check the kubeconfig, or give a saved one as gpu_operator_export_policy_file",
            )
        )
    return _Source(
        f"the ClusterPolicy {name_of(site.policy)}",
        _its_chart(helm, request, site.policy),
        site.policy,
        None,
        config_map,
    )


def _from_file(helm: Helm, request: Request, path: str) -> _Source:
    fix = "save it with `kubectl get clusterpolicies,configmaps --namespace gpu-operator --output yaml`"
    try:
        documents = list(load_all(read_limited(path, _FILE_BYTES)))
    except (OSError, UnreadableError) as error:
        raise StopError(Finding("policy-file-invalid", f"cannot read {path}", fix, [str(error)])) from error
    objects = search("[].[@, items][][] | [?type(@)=='object' && type(metadata)=='object']", documents)
    policy = charts.policy_of(objects)
    if not isinstance(policy.get("spec"), dict):
        raise StopError(Finding("policy-file-invalid", f"{path} holds no ClusterPolicy", fix))
    maps = {name_of(item): item for item in objects if item.get("kind") == "ConfigMap"}
    return _Source(
        f"a saved ClusterPolicy, {json.dumps(name_of(policy))}",
        _its_chart(helm, request, policy),
        policy,
        None,
        maps.get,
    )


def _its_chart(helm: Helm, request: Request, policy: Obj) -> Chart:
    label = labels_of(policy).get("helm.sh/chart") or at(policy["spec"], _CHARTS_OWN[0]) or ""
    return charts.fetch(helm, request, str(label).partition("gpu-operator-")[2])
