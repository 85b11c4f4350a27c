from __future__ import annotations

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..module_utils._findings import ERROR, errors, from_dicts, render
from ..plugin_utils._console import say
from ..plugin_utils._run import current_result
from ..plugin_utils._verdict import host_result, metrics_down, with_metrics, with_stage

_ARGUMENTS = {
    "of": {"required": True},
    "also": {},
    "metrics": {},
    "own": {"type": "bool", "default": False},
    "replaces_exporter": {"type": "bool", "default": False},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        _, params = self.validate_argument_spec(_ARGUMENTS)
        variables = task_vars or {}
        host, before = variables["inventory_hostname"], current_result(variables)
        outcome = host_result(host, before, variables[params["of"]], own=params["own"])
        outcome["findings"] += [
            {**finding, "node": outcome["node"]} for finding in variables.get(params["also"], {}).get("findings", ())
        ]
        if params["metrics"]:
            outcome = with_metrics(outcome, variables[params["metrics"]])
        if params["replaces_exporter"] and outcome["status"] == "failed":
            outcome["findings"] += metrics_down(outcome)
        outcome = with_stage(outcome, variables.get("ansible_role_name", "").rpartition("gpu_")[2])
        new = from_dicts(finding for finding in outcome["findings"] if finding not in before.get("findings", ()))
        # Each finding is spelt out once: by the report if there is one, or else here, by the first host that it
        # concerns.
        reported = "gpuops.bringup.gpu_report" in variables["ansible_role_names"]
        first = host == next(iter(variables["ansible_play_batch"]), host)
        mine = [finding for finding in new if not reported and (finding.node or first)]
        notes = [finding for finding in mine if finding.severity != ERROR]
        if notes:
            say(render(notes))
        if outcome["status"] == "failed":
            cause = errors(from_dicts(outcome["findings"]))[0]
            outcome.update(failed=True, msg=render(errors(mine)) or f"{cause.summary} ({cause.code})")
        return outcome
