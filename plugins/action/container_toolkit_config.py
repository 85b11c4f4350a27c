"""Hosts have no TOML library, so a host reads containerd's files, the controller edits them, and the host writes."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import partial

from ..module_utils._core.redact import redact_config
from ..module_utils._entry import Call, Params, attempt
from ..modules.container_toolkit_config import ARGUMENTS
from ..plugin_utils._host_action import HostAction


class ActionModule(HostAction):
    def work(self, task_vars: Params) -> Params:
        _, params = self.validate_argument_spec(ARGUMENTS)
        return attempt(
            partial(self._configure, task_vars),
            Call({key: value for key, value in params.items() if value is not None}),
        )

    def _configure(self, task_vars: Params, call: Call) -> Params:
        params = call.params
        found = self.on_host(params, task_vars)
        if "files" not in found:
            return found
        from ..plugin_utils._containerd_edit import plan_edit, plan_undo

        files, dump, undo = map(found.pop, ("files", "dump", "undo"))
        if params["state"] == "present":
            edit = plan_edit(files, dump, undo, params["runtime_binary"], as_default=params["set_as_default"])
        else:
            edit = undo and plan_undo(files, dump, undo)
        if not edit:
            return found
        written = self.on_host({**params, "_edit": json.dumps(asdict(edit))}, task_vars)
        if self._task.diff and not written.get("failed"):
            before, after = (redact_config(text or "") for text in (dict(files)[edit.path], edit.content))
            written["diff"] = {"before_header": edit.path, "after_header": edit.path, "before": before, "after": after}
        return written
