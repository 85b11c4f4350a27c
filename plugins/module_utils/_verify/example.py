"""What a pod needs on this cluster to get a GPU, as the pod that has just passed had it."""

from __future__ import annotations

from .._cluster import nodes
from .._cluster.objects import Obj
from .pod import Template


def example(template: Template, node: Obj) -> Obj:
    offered = [name for name, count in sorted(nodes.gpu_resources(node).items()) if count]
    return {
        "image": template.image,
        "resource": offered[0],
        "runtime_class": template.runtime_class,
        "tolerations": [nodes.toleration_for(taint) for taint in nodes.lasting_taints(node)],
        "pull_secrets": list(template.pull_secrets),
    }
