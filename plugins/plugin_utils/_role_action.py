"""The controller's half of a module that our roles call once for all hosts. It hands over each host's settings."""

from __future__ import annotations

from itertools import islice
from typing import Collection, Iterator, Sequence

from ..module_utils._cluster.disagreement import ambiguous_node
from ..module_utils._entry import Params, redacted
from ..module_utils._findings import Finding, errors, result
from . import _play_checks as play_checks
from . import _settings as settings
from ._host_variables import HostSettings, HostVariables
from ._local_action import LocalAction
from ._run import earlier_batches, hosts_of_run, in_our_role, is_conditional, later_batches
from ._variables import NAMES_THE_CLUSTER, variables

_VERIFY = ("image", "command", "test", "every_slice", "uncordon", "image_pull_secrets", "timeout")


class RoleAction(LocalAction):
    known: HostVariables

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        if not (task_vars and in_our_role(task_vars)):
            return super().run(tmp, task_vars)
        self.known, entries = HostVariables(self, task_vars), self._task.args.get("hosts")
        follows_another = self._task.args.get("api_was_up")
        names = [entry["name"] for entry in entries or ()] if entries or follows_another else hosts_of_run(task_vars)
        others = [] if follows_another or not names else self._others_that_count(task_vars, names)
        found = self._check([*names, *others], task_vars) + list(self._shared_nodes(names))
        if errors(found):
            return result(found)
        if entries:
            self._task.args["hosts"] = self._with_settings(entries, task_vars)
        outcome = super().run(tmp, task_vars)
        if self.known.has_vaulted and self._task.delegate_to != "localhost":  # Another host does not know of them.
            outcome = redacted(outcome)
        if "findings" in outcome:
            outcome["findings"] += [finding.as_dict() for finding in found]
        return outcome

    def _check(self, hosts: Collection[str], task_vars: Params) -> list[Finding]:
        unread = list(play_checks.unread_variables(self, task_vars, self.known, hosts))
        return unread or settings.findings({host: self.known.of(host) for host in hosts})

    def _others_that_count(self, task_vars: Params, names: Sequence[str]) -> list[str]:
        """The hosts of the same cluster that --limit or `serial` leaves out, where a change can reach them.

        Under `serial`, the first batch looks ahead, unless a `when` may leave hosts out. The others look back.
        """
        earlier = list(islice(earlier_batches(self, task_vars), 1))
        others = {*(earlier or ([] if is_conditional(self) else later_batches(self, task_vars)))}
        if all(self.known.of(name).values["gpu_allow_disruption"] for name in names):
            others.update(self._in_pattern())
        return [host for host in sorted(others.difference(names)) if self._same_cluster(host, names[0])]

    def _shared_nodes(self, names: Sequence[str]) -> Iterator[Finding]:
        """Within a run, two hosts that name one Node are found out when they are matched to it."""
        claims = {self.known.of(name).values["gpu_node_name"]: name for name in names}
        others = {node for node in claims.keys() - set(names) if node in self.known.inventory.hosts}
        for node in sorted(others.intersection(self._in_pattern() if others else ())):
            if self.known.of(node).values["gpu_node_name"] in ("", node) and self._same_cluster(node, claims[node]):
                yield ambiguous_node(f"the hosts {claims[node]} and {node} both name the Node {node}")

    def _in_pattern(self) -> list[str]:
        """The play's hosts, whatever --limit and `serial` leave of them. Under a `when`, any may have no GPU."""
        inventory, pattern = self.known.inventory, self._task.get_play().hosts
        found = (
            () if is_conditional(self) else inventory.get_hosts(pattern, ignore_limits=True, ignore_restrictions=True)
        )
        return [host.name for host in found]

    def _same_cluster(self, host: str, other: str) -> bool:
        first, second = self.known.of(host), self.known.of(other)
        return first.is_complete and all(first.values[name] == second.values[name] for name in NAMES_THE_CLUSTER)

    def _with_settings(self, entries: Sequence[Params], task_vars: Params) -> list[Params]:
        role = task_vars["ansible_role_name"].rpartition(".")[2]
        own = [{**entry, **own_settings(self.known.of(entry["name"]), role)} for entry in entries]
        for entry in (entry for entry in own if "proxy" in entry):
            self._resolve_paths(entry)
        if "allow_disruption" not in self.module.ARGUMENTS:
            return own
        allowed = all(item["allow_disruption"] for item in own)
        return [*own, *self._outside({item["name"] for item in own}, role, allowed=allowed)]

    def _outside(self, inside: set[str], role: str, *, allowed: bool) -> Iterator[Params]:
        """The GPU hosts that --limit or `serial` leaves out. If this run may reach others, any host that objects."""
        inventory = self.known.inventory
        usual = inventory.groups["gpu_nodes"].get_hosts() if allowed and "gpu_nodes" in inventory.groups else []
        gpu_hosts = {*self._in_pattern(), *(host.name for host in usual)}
        for name in sorted(set(inventory.hosts if allowed else gpu_hosts) - inside):
            own = self.known.of(name)
            objects = "gpu_allow_disruption" in own.given and not _allows(own, role)
            if name in gpu_hosts or objects or own.values["gpu_conflicts_keep"]:
                allows = allowed and _allows(own, role) and "gpu_conflicts_keep" not in own.problems
                yield {
                    "name": name,
                    "node_name": own.values["gpu_node_name"] or None,
                    "address": own.address,
                    "in_run": False,
                    "allow_disruption": allows if name in gpu_hosts or objects else None,
                    "keep": own.values["gpu_conflicts_keep"],
                }


def own_settings(host: HostSettings, role: str) -> Params:
    """The host's part of the option `hosts`."""
    values = host.values
    own_proxy = role == "gpu_preflight" and any(
        values["gpu_runtime_proxy"] != values[name] for name in ("gpu_proxy", "gpu_preflight_proxy")
    )
    return {
        "allow_disruption": _allows(host, role),
        "expect": values["gpu_expect"] or None,
        "keep": values["gpu_conflicts_keep"],
        "job_timeout": values["gpu_operator_driver_job_timeout"],
        "set_proxy": values["gpu_runtime_set_proxy"],
        "verify": {key: values[f"gpu_verify_{key}"] for key in _VERIFY},
        **({"proxy": dict(values["gpu_runtime_proxy"])} if own_proxy else {}),
    }


def _allows(host: HostSettings, role: str) -> bool:
    name = f"{role}_allow_disruption"
    return bool(host.values[name if name in variables() else "gpu_allow_disruption"])
