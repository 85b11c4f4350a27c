"""Have the operator's device plugin register again, after another plugin has left its node.

The kubelet knows one plugin for each resource. When either of two ends, it drops the GPUs, and the one that is left
does not notice. So a node is marked before a removal, and unmarked once its plugin has been restarted.
"""

from __future__ import annotations

from typing import Collection, Iterable, Mapping, Sequence

from .._cluster.api import Api, each
from .._cluster.objects import Obj, annotations_of, full_name, is_ready, name_of, namespace_of, owner_of
from .._cluster.resources import DAEMON_SETS, NODES, PODS, Query
from .._cluster.watch import Watch
from .._cluster.workloads import pods_on
from .._findings import INFO, Finding, StopError, listed
from .._programs import PLUGIN, of_pod
from .._release import operands
from . import find
from .decide import Decision

MARK = "gpuops.bringup/plugin-restart"


def owed(nodes: Mapping[str, Obj]) -> set[str]:
    return {name for name, node in nodes.items() if MARK in annotations_of(node)}


def due(api: Api, daemonsets: Sequence[Obj], decision: Decision) -> set[str]:
    """The nodes that lose a plugin while the operator's runs there."""
    losing = decision.nodes_losing_a_plugin
    return {pod["spec"]["nodeName"] for pod in _operators_plugins(api, daemonsets, losing)} if losing else set()


def mark(api: Api, nodes: Iterable[str], value: str | None = "owed") -> None:
    change = {"metadata": {"annotations": {MARK: value}}}
    each(lambda name: api.patch(NODES, {"metadata": {"name": name}}, change), nodes)


def restart(api: Api, daemonsets: Sequence[Obj], decision: Decision, nodes: Sequence[Obj], seconds: int) -> Finding:
    names = set(map(name_of, nodes))
    ours = {item["metadata"]["uid"] for item in daemonsets if find.is_the_operators(item)}
    leaving = [
        pod
        for pod in pods_on(api, [name_of(node) for node in nodes if is_ready(node)])
        if of_pod(pod["spec"]) == PLUGIN
        and owner_of(pod).get("uid") not in ours
        and not any(workload.owns(pod) for workload in decision.staying)
    ]
    _wait_until_ended(api, leaving, seconds)
    each(lambda pod: api.delete(PODS, pod), _operators_plugins(api, daemonsets, names))
    mark(api, names, None)
    summary = f"restarted the operator's device plugin on {listed(names)}, so that it registers its GPUs again"
    return Finding("plugin-restarted", summary, "nothing to do", severity=INFO)


def _operators_plugins(api: Api, daemonsets: Sequence[Obj], nodes: Collection[str]) -> list[Obj]:
    plugins = filter(operands.PLUGIN.runs, filter(find.is_the_operators, daemonsets))
    pods = (pod for item in plugins for pod in find.with_pods(api, find.Workload(DAEMON_SETS, item)).pods)
    return [pod for pod in pods if pod["spec"].get("nodeName") in nodes]


def _wait_until_ended(api: Api, pods: Sequence[Obj], seconds: int) -> None:
    """One that ended after the restart would take the GPUs with it again."""
    left, uids = pods, {pod["metadata"]["uid"] for pod in pods}
    with Watch(api, [Query(PODS, namespace) for namespace in set(map(namespace_of, pods))]) as watch:
        for objects in watch.changes(seconds):
            left = [pod for pod in objects.get("Pod", ()) if pod["metadata"]["uid"] in uids]
            if not left:
                return
    summary = f"another device plugin is still there, {seconds} s after its removal"
    seen = [f"pod {full_name(pod)}" for pod in left]
    raise StopError(Finding("exporter-not-removed", summary, "see why the pod does not end, and run again", seen))
