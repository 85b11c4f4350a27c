from __future__ import annotations

from ..modules import gpu_node_failures
from ..plugin_utils._cluster_action import ClusterAction


class ActionModule(ClusterAction):
    module = gpu_node_failures
