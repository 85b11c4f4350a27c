from __future__ import annotations

from ..modules import gpu_driver_upgrade
from ..plugin_utils._cluster_action import ClusterAction


class ActionModule(ClusterAction):
    module = gpu_driver_upgrade
