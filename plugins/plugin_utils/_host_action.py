"""The controller's half of a module that can restart a host's runtime."""

from __future__ import annotations

import fcntl
from pathlib import Path

from ansible import constants
from ansible.plugins.action import ActionBase

from ..module_utils._entry import CRASHED, Params
from ..module_utils._findings import Finding, result

_MAYBE_DOWN = ("runtime-down", CRASHED)


class HostAction(ActionBase):
    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        return self.work(task_vars or {})

    def work(self, task_vars: Params) -> Params:
        return self.on_host(self._task.args, task_vars)

    def on_host(self, params: Params, task_vars: Params) -> Params:
        """Where the restart takes a control plane down, hosts take turns, and none follows one that stayed down."""
        outcome = self._quietly(params, task_vars)
        if not outcome.get("needs_turn"):
            return outcome
        with Path(constants.DEFAULT_LOCAL_TMP, "gpuops-server-restart").open("a+") as turn:  # One file for each run.
            fcntl.flock(turn, fcntl.LOCK_EX)
            turn.seek(0)
            down = turn.read()
            if down:
                summary = f"this server is not restarted, since {down} did not come back from its own restart"
                return result([Finding("server-restart-held", summary, f"repair {down}, then run again")])
            print(task_vars.get("inventory_hostname"), end="", file=turn, flush=True)
            outcome = self._quietly({**params, "_turn": True}, task_vars)
            if "findings" in outcome and all(finding["code"] not in _MAYBE_DOWN for finding in outcome["findings"]):
                turn.truncate(0)
        return outcome

    def _quietly(self, params: Params, task_vars: Params) -> Params:
        """A config can hold registry passwords, and at -vvv the connection would print what comes back."""
        context = self._connection._play_context
        was, context.no_log = context.no_log, True
        try:
            outcome: Params = self._execute_module(module_args=params, task_vars=task_vars)
        finally:
            context.no_log = was
        return outcome
