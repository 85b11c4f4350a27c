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
    """Are the hosts that have just asked the ones that passed the plan? A `when` or a `rescue` can make them others."""
    plan = variables.get("gpu_plan", {})
    if plan.get("basis") != plan_basis(action, variables):
        return False
    for name in variables["ansible_play_batch"]:
        known = variables["hostvars"][name]
        result = current_result(known)
        passed = result.get("started") == plan["started"] and result["status"] != "failed"
        if passed != (known.get("__gpu_step", {}).get("asked") == variables["__gpu_step"]["asked"]):
            return False
    return True


def current_result(known: Mapping[str, Any]) -> Mapping[str, Any]:
    """A host's `gpu_result`. Until the first verdict of a run, that variable is still of the run before."""
    result: Mapping[str, Any] = known.get("gpu_result", {})
    fresh: Mapping[str, Any] = known.get("__gpu_host", {}).get("run", {})
    return fresh if fresh and fresh["started"] != result.get("started") else result


def role_cluster(action: ActionBase, variables: Mapping[str, Any]) -> dict[str, Any]:
    """The role's kubeconfig and context, where set. As options they would beat `module_defaults`, even with `omit`."""
    if not in_our_role(variables):
        return {}
    role = variables["ansible_role_name"].rpartition(".")[2]
    given = {name: variables.get(f"{role}_{name}") for name in ("kubeconfig", "context")}
    return {name: value for name, value in action._templar.template(given).items() if value}
