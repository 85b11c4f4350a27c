from __future__ import annotations

from ..module_utils._entry import Params
from ..module_utils._findings import INFO, Finding, from_dicts, listed, render
from ..modules import gpu_diagnosis_info
from ..plugin_utils import _stats as stats
from ..plugin_utils._console import say
from ..plugin_utils._role_action import RoleAction
from ..plugin_utils._run import in_our_role


def all_clear(findings: list[Finding], nodes: list[str]) -> str:
    """Nothing, if there is an error or a warning of any fault."""
    codes = {finding.code for finding in findings if finding.severity != INFO}
    if codes == {"diagnosis-partial"}:
        return "No fault is seen in what could be read."
    return "" if codes else f"No fault is seen on {listed(nodes) or 'what was read'}."


class ActionModule(RoleAction):
    module = gpu_diagnosis_info

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        outcome = super().run(tmp, task_vars)
        findings = from_dicts(outcome.get("findings", ()))
        well = "gpu_nodes" in outcome and not self._task.args.get("pod")
        lines = [render(findings), all_clear(findings, outcome["gpu_nodes"]) if well else ""]
        say("\n".join(filter(None, lines)))
        return {**outcome, **stats.of_diagnosis(findings)} if in_our_role(task_vars or {}) else outcome
