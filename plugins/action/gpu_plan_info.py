from __future__ import annotations

from importlib.util import find_spec

from ..module_utils._entry import Params, package_missing
from ..module_utils._findings import errors, from_dicts
from ..modules import gpu_plan_info
from ..plugin_utils._cluster_action import ClusterAction
from ..plugin_utils._console import say
from ..plugin_utils._plan_text import plan_text
from ..plugin_utils._run import in_our_role, plan_basis


class ActionModule(ClusterAction):
    module = gpu_plan_info

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        plan = super().run(tmp, task_vars)
        if task_vars and in_our_role(task_vars):
            plan.update(basis=plan_basis(self, task_vars), started=task_vars["__gpu_host"]["run"]["started"])
        edits_toml = any(step["runtime"] == "containerd" for step in plan.get("runtime", {}).values())
        if edits_toml and not find_spec("tomlkit"):  # That is done on the controller.
            plan["findings"].insert(0, package_missing("tomlkit").as_dict())
        if "release" in plan and all(finding.node for finding in errors(from_dicts(plan["findings"]))):
            say(plan_text(plan))
        return plan
