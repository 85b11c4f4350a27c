"""Tell this run's variables from those that an earlier play, batch or import left. Ansible cannot unset them."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Mapping

from ansible import constants
from ansible.plugins.action import ActionBase


def play_id(action: ActionBase) -> str:
    """The same for all batches of a play, and another for each import of its playbook."""
    return str(action._task.get_play()._uuid)


def in_our_role(variables: Mapping[str, Any]) -> bool:
    return bool(variables.get("ansible_collection_name") == "gpuops.bringup")


def digest(value: Any) -> str:
    """The value can be a secret, so it is salted with a name that is random for each start of Ansible."""
    text = json.dumps([constants.DEFAULT_LOCAL_TMP, value], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def plan_basis(action: ActionBase, variables: Mapping[str, Any]) -> str:
    """The play, and the settings that preflight reads."""
    settings = {name: variables[name] for name in variables if name.startswith("gpu_preflight_")}
    settings["keep"] = variables.get("gpu_conflicts_keep", [])
    return digest([play_id(action), action._templar.template(settings)])


def is_planned(action: ActionBase, variables: Mapping[str, Any]) -> bool:
    """A host that failed and is still here was rescued, and is to be looked at again."""
    plan = variables.get("gpu_plan", {})
    return plan.get("basis") == plan_basis(action, variables) and all(
        host in plan.get("hosts", ()) and result.get("started") == plan["started"] and result["status"] != "failed"
        for host in variables["ansible_play_batch"]
        for result in [variables["hostvars"][host].get("gpu_result", {})]
    )
