from __future__ import annotations

from ..modules import gpu_metrics_info
from ..plugin_utils._cluster_action import ClusterAction


class ActionModule(ClusterAction):
    module = gpu_metrics_info
