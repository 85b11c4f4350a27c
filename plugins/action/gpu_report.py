from __future__ import annotations

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..plugin_utils._console import say
from ..plugin_utils._report import report_text


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        self.validate_argument_spec({})
        variables = task_vars or {}
        results = {host: variables["hostvars"][host].get("gpu_result") for host in variables["ansible_play_hosts_all"]}
        text = report_text(results, set(variables["ansible_play_hosts"]))
        say(text)
        return {"changed": False, "text": text}
