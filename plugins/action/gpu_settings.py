from __future__ import annotations

import time

from ansible import context
from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..module_utils._findings import errors, render
from ..plugin_utils._console import say
from ..plugin_utils._run import is_planned, play_id
from ..plugin_utils._settings import check, check_folders, check_strategy


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        _, params = self.validate_argument_spec({"find_plan": {"choices": ["ask", "answer"]}})
        variables = task_vars or {}
        if params["find_plan"] == "ask":
            return {"changed": False, "asked": self._task._uuid}
        if params["find_plan"] == "answer":
            return {"changed": False, "planned": is_planned(self, variables)}
        findings = [
            *check_strategy(self._task.get_play().strategy),
            *check_folders(
                context.CLIARGS.get("args") or (),
                [self._loader.get_basedir(), *variables.get("ansible_inventory_sources", ())],
            ),
            *check(variables, lambda name: self._templar.template(variables[name])),
        ]
        if findings and "gpuops.bringup.gpu_report" not in variables["ansible_role_names"]:
            say(render(findings))
        failure = {"status": "failed", "failed": True, "msg": findings[0].summary} if errors(findings) else {}
        return {
            "changed": False,
            "status": "unknown",
            "play": play_id(self),
            "started": time.time(),
            "findings": [item.as_dict() for item in findings],
            **failure,
        }
