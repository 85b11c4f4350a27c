from __future__ import annotations

from ..module_utils._entry import Params
from ..module_utils._findings import errors, from_dicts, listed, render
from ..modules import gpu_diagnosis_info
from ..plugin_utils import _stats as stats
from ..plugin_utils._console import say
from ..plugin_utils._local_action import LocalAction
from ..plugin_utils._run import in_our_role


class ActionModule(LocalAction):
    module = gpu_diagnosis_info

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        outcome = super().run(tmp, task_vars)
        findings = from_dicts(outcome.get("findings", ()))
        well = "gpu_nodes" in outcome and not errors(findings) and not self._task.args.get("pod")
        lines = [
            render(findings),
            f"No fault is seen on {listed(outcome['gpu_nodes']) or 'what was read'}." if well else "",
        ]
        say("\n".join(filter(None, lines)))
        return {**outcome, **stats.of_diagnosis(findings)} if in_our_role(task_vars or {}) else outcome
