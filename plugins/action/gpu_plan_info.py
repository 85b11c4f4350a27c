from __future__ import annotations

from importlib.util import find_spec

from ..module_utils._entry import Params, package_missing
from ..module_utils._findings import errors, from_dicts
from ..modules import gpu_plan_info
from ..plugin_utils._cluster_action import ClusterAction
from ..plugin_utils._console import say
from ..plugin_utils._plan_text import plan_text
from ..plugin_utils._run import earlier_batches, in_our_role, later_batches, plan_basis


class ActionModule(ClusterAction):
    module = gpu_plan_info

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        variables = task_vars or {}
        ours = in_our_role(variables)
        if ours and self._task.check_mode:
            self._task.args["earlier_batch"] = self._batch_that_changes_the_release(variables)
        plan = super().run(tmp, task_vars)
        if task_vars and ours:
            plan.update(
                basis=plan_basis(self, task_vars, self.known), started=task_vars["__gpu_host"]["run"]["started"]
            )
        edits_toml = any(step["runtime"] == "containerd" for step in plan.get("runtime", {}).values())
        if edits_toml and not find_spec("tomlkit"):  # That is done on the controller.
            plan["findings"].insert(0, package_missing("tomlkit").as_dict())
        if "release" in plan and all(finding.node for finding in errors(from_dicts(plan["findings"]))):
            say(plan_text(plan, later_batches(self, variables) if ours else ()))
        return plan

    def _batch_that_changes_the_release(self, variables: Params) -> Params | None:
        """Under --check the cluster stays as it is, so a later batch would plan the same change again."""
        for host in earlier_batches(self, variables):
            plan = variables["hostvars"][host].get("gpu_plan", {})
            if plan.get("release", {}).get("action", "none") != "none":
                return {"derived_values": plan["derived_values"], "changes": plan["changes"]}
        return None
