from __future__ import annotations

from ..modules import gpu_operator_values_info
from ..plugin_utils._local_action import LocalAction


class ActionModule(LocalAction):
    module = gpu_operator_values_info
