from __future__ import annotations

import json
from pathlib import Path

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..module_utils._findings import Finding, result
from ..plugin_utils import _stats as stats
from ..plugin_utils._console import say
from ..plugin_utils._report import files, model
from ..plugin_utils._report.text import text
from ..plugin_utils._run import current_result, later_batches, play_id


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        _, params = self.validate_argument_spec({"dir": {"type": "path"}})
        variables = task_vars or {}
        results = {host: current_result(variables["hostvars"][host]) for host in variables["ansible_play_hosts_all"]}
        # Under `serial`, the batches to come have no result yet, or that of an earlier play.
        active, play = set(variables["ansible_play_hosts"]), play_id(self)
        reached = {host for host, item in results.items() if item.get("play") == play}
        if reached:
            results = {host: item for host, item in results.items() if host in reached or host not in active}
        if self._task.any_errors_fatal and any(item.get("status") == "failed" for item in results.values()):
            active = set(results)  # The others were only stopped.
        waiting = later_batches(self, variables) if reached else []
        report = model.build(json.loads(json.dumps(results)), active, waiting)
        shown = text(report)
        say(shown)
        try:
            written = files.write(Path(params["dir"]).absolute(), report) if params["dir"] else []
        except OSError as error:
            return result([Finding("report-not-written", f"cannot write the report: {error}", "check gpu_report_dir")])
        if written:
            say(f"Report: {written[-1]}")
        return {"changed": False, "text": shown, "files": written, **stats.of_report(report)}
