"""Hosts have no TOML library, so a host reads containerd's files, the controller edits them, and the host writes."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import partial
from typing import Any

from ..module_utils._entry import Call, Params, attempt
from ..modules.container_toolkit_config import ARGUMENTS
from ..plugin_utils._host_action import HostAction


class ActionModule(HostAction):
    def work(self, task_vars: Params) -> Params:
        _, checked = self.validate_argument_spec(ARGUMENTS)
        params = {key: value for key, value in checked.items() if value is not None}
        found = self.on_host(params, task_vars)
        if "files" not in found:
            return found
        planned = attempt(partial(_plan, *map(found.pop, ("files", "dump", "undo"))), Call(params))
        if "content" not in planned:
            return planned or found
        written = self.on_host({**params, "_edit": planned["content"]}, task_vars)
        if self._task.diff and not written.get("failed"):
            written["diff"] = planned["diff"]
        return written


def _plan(files: list[Any], dump: str, undo: Params | None, call: Call) -> Params:
    """`content` is the edit, for the host. With nothing to change, the result is empty."""
    from ..plugin_utils._containerd_edit import plan_edit, plan_undo

    params = call.params
    if params["state"] == "present":
        edit = plan_edit(files, dump, undo, params["runtime_binary"], as_default=params["set_as_default"])
    else:
        edit = plan_undo(files, dump, undo) if undo else None
    if not edit:
        return {}
    sides = {"before": dict(files)[edit.path] or "", "after": edit.content or ""}
    return {
        "content": json.dumps(asdict(edit)),
        "diff": {"before_header": edit.path, "after_header": edit.path, **sides},
    }
