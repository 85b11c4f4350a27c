from __future__ import annotations

from ..module_utils._entry import Params
from ..modules import gpu_verify_pod
from ..plugin_utils._cluster_action import ClusterAction
from ..plugin_utils._run import in_our_role


class ActionModule(ClusterAction):
    module = gpu_verify_pod

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        outcome = super().run(tmp, task_vars)
        if in_our_role(task_vars or {}):  # The role goes on to the metrics of the nodes whose hosts ask for that.
            nodes = outcome.get("hosts", {}).items()
            outcome["for_metrics"] = [node for host, node in nodes if self.known.of(host).values["gpu_verify_metrics"]]
        return outcome
