from __future__ import annotations

import time

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..module_utils._findings import errors, render
from ..plugin_utils import _play_checks as play_checks
from ..plugin_utils import _settings as settings
from ..plugin_utils._console import say
from ..plugin_utils._host_variables import HostVariables
from ..plugin_utils._report import outdated
from ..plugin_utils._run import earlier_batches, has_begun, is_planned, play_id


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
        known, host = HostVariables(self, variables), variables["inventory_hostname"]
        findings = [
            *play_checks.strategy(self._task.get_play().strategy),
            *play_checks.hosts_in_inventory(self, variables),
            *(
                [*play_checks.unread_variables(self, variables, known, [host])]
                or settings.invalid({host: known.of(host)})
            ),
        ]
        reported = "gpuops.bringup.gpu_report" in variables["ansible_role_names"]
        if reported and not (has_begun(self, variables) or any(earlier_batches(self, variables))):
            outdated.replace(known.of(host).values["gpu_report_dir"], outdated.UNFINISHED)
        if findings and not reported:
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
