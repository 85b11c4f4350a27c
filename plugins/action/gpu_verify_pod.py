from __future__ import annotations

from ..modules import gpu_verify_pod
from ..plugin_utils._cluster_action import ClusterAction


class ActionModule(ClusterAction):
    module = gpu_verify_pod
