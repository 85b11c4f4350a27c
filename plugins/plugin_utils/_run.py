"""Tell this run's variables from those that an earlier play, batch or import left. Ansible cannot unset them."""

from __future__ import annotations

import hashlib
import json
import re
from itertools import groupby, takewhile
from typing import Any, Iterator, Mapping

from ansible import constants
from ansible.plugins.action import ActionBase

from ._host_variables import HostVariables
from ._variables import variables as table

_PLANNED_FROM = (
    *("gpu_preflight_", "gpu_ssh", "gpu_node_name", "gpu_runtime_proxy", "gpu_runtime_set_proxy"),
    *("gpu_conflicts_keep", "gpu_operator_driver_version"),
)


def play_id(action: ActionBase) -> str:
    """The same for all batches of a play, and another for each import of its playbook."""
    return str(action._task.get_play()._uuid)


def in_our_role(variables: Mapping[str, Any]) -> bool:
    return bool(variables.get("ansible_collection_name") == "gpuops.bringup")


def digest(value: Any) -> str:
    """The value can be a secret, so it is salted with a name that is random for each start of Ansible."""
    text = json.dumps([constants.DEFAULT_LOCAL_TMP, value], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def hosts_of_run(variables: Mapping[str, Any]) -> list[str]:
    """Those that were identified together with this host, failed ones included."""
    started = _run_of(variables).get("started", 0)
    known = variables["hostvars"]
    return [name for name in variables["ansible_play_hosts_all"] if _run_of(known[name]).get("started") == started]


def earlier_batches(action: ActionBase, variables: Mapping[str, Any]) -> Iterator[str]:
    """Under `serial`, the hosts of other batches that our roles have run on in this play."""
    batch, others = set(variables["ansible_play_batch"]), variables["ansible_play_hosts_all"]
    if _in_inventory_order(action):
        others = takewhile(lambda name: name not in batch, others)
    return (name for name in others if name not in batch and has_begun(action, variables["hostvars"][name]))


def later_batches(action: ActionBase, variables: Mapping[str, Any]) -> list[str]:
    """Under `serial`, the hosts whose turn has not come."""
    batch, others = set(variables["ansible_play_batch"]), variables["ansible_play_hosts"]
    if _in_inventory_order(action):  # A host of an earlier batch that a `when` left out has not begun either.
        others = [*takewhile(lambda name: name not in batch, reversed(others))][::-1]
    return [name for name in others if name not in batch and not has_begun(action, variables["hostvars"][name])]


def has_begun(action: ActionBase, known: Mapping[str, Any]) -> bool:
    """Have our roles run on this host in this play?"""
    return bool(_run_of(known).get("play") == play_id(action))


def is_conditional(action: ActionBase) -> bool:
    """Is the task under a `when` of the user's?"""
    holder = action._task._parent
    while holder is not None:
        if any(not re.search("__gpu_|gpu_plan", str(condition)) for condition in holder.when or ()):
            return True
        holder = holder._parent
    return False


def plan_basis(action: ActionBase, variables: Mapping[str, Any], known: HostVariables) -> str:
    """The play, and each host's settings that preflight reads."""
    names = [name for name in table() if name.startswith(_PLANNED_FROM)]
    settings = [[known.of(host).values[name] for name in names] for host in hosts_of_run(variables)]
    return digest([play_id(action), [(same, len(list(hosts))) for same, hosts in groupby(settings)]])


def is_planned(action: ActionBase, variables: Mapping[str, Any]) -> bool:
    """Are the hosts that have just asked the ones that passed the plan? A `when` or a `rescue` can make them others."""
    plan = variables.get("gpu_plan", {})
    if not plan.get("basis") or plan["basis"] != plan_basis(action, variables, HostVariables(action, variables)):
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
    fresh: Mapping[str, Any] = _run_of(known)
    return fresh if fresh and fresh["started"] != result.get("started") else result


def role_cluster(action: ActionBase, variables: Mapping[str, Any]) -> dict[str, Any]:
    """The role's kubeconfig and context, where set. As options they would beat `module_defaults`, even with `omit`."""
    if not in_our_role(variables):
        return {}
    role = variables["ansible_role_name"].rpartition(".")[2]
    given = {name: variables.get(f"{role}_{name}") for name in ("kubeconfig", "context")}
    return {name: value for name, value in action._templar.template(given).items() if value}


def _run_of(known: Mapping[str, Any]) -> Mapping[str, Any]:
    run: Mapping[str, Any] = known.get("__gpu_host", {}).get("run", {})
    return run


def _in_inventory_order(action: ActionBase) -> bool:
    return action._task.get_play().order in (None, "inventory")
