from __future__ import annotations

from ..modules import gpu_operator_export_info
from ..plugin_utils._cluster_action import ClusterAction


class ActionModule(ClusterAction):
    module = gpu_operator_export_info
