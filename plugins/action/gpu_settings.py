from __future__ import annotations

import time

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..module_utils._findings import errors, render
from ..plugin_utils._console import say
from ..plugin_utils._settings import check


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        self.validate_argument_spec({})
        variables = task_vars or {}
        findings = list(check(variables, lambda name: self._templar.template(variables[name])))
        if findings and "gpuops.bringup.gpu_report" not in variables["ansible_role_names"]:
            say(render(findings))
        failure = {"status": "failed", "failed": True, "msg": findings[0].summary} if errors(findings) else {}
        return {
            "changed": False,
            "status": "unknown",
            "started": time.time(),
            "findings": [item.as_dict() for item in findings],
            **failure,
        }
