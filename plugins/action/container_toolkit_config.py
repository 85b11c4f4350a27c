"""Hosts have no TOML library, so the host reads its files, the controller edits them, and the host writes."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import partial

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Call, Params, attempt
from ..module_utils._redact import redact_toml
from ..modules.container_toolkit_config import ARGUMENTS


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        _, params = self.validate_argument_spec(ARGUMENTS)
        return attempt(partial(self._configure, task_vars), Call(params))

    def _configure(self, task_vars: Params | None, call: Call) -> Params:
        from ..plugin_utils._containerd_edit import Wanted, plan_edit

        params = call.params
        found = self._on_host(params, task_vars)
        if "files" not in found:
            return found
        files, dump, undo = map(found.pop, ("files", "dump", "undo"))
        edit = plan_edit(
            files,
            dump,
            Wanted(params["runtime_binary"] if params["state"] == "present" else None, params["set_as_default"], undo),
        )
        if edit is None:
            return found
        written = self._on_host({**params, "_edit": json.dumps(asdict(edit))}, task_vars)
        if self._task.diff and not written.get("failed"):
            before, after = map(redact_toml, (dict(files)[edit.path], edit.content))
            written["diff"] = {"before_header": edit.path, "after_header": edit.path, "before": before, "after": after}
        return {**written, "path": edit.path}

    def _on_host(self, params: Params, task_vars: Params | None) -> Params:
        """The config can hold registry passwords, and at -vvv the connection would print what comes back."""
        context = self._connection._play_context
        was, context.no_log = context.no_log, True
        try:
            outcome: Params = self._execute_module(module_args=params, task_vars=task_vars)
        finally:
            context.no_log = was
        return outcome
