"""What is wrong with the play that our roles run in."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Iterator, Mapping

from ansible import context
from ansible.plugins.action import ActionBase
from ansible.utils.vars import combine_vars
from ansible.vars.plugins import get_vars_from_path

from ..module_utils._findings import Finding, listed
from ._host_variables import HostVariables
from ._variables import variables

_PLAYBOOKS = Path(__file__).resolve().parents[2] / "playbooks"


def strategy(name: str) -> Iterator[Finding]:
    """These ignore `run_once`, so every host would change the cluster by itself."""
    if name.endswith(("free", "host_pinned")):
        yield Finding(
            "strategy-unsupported",
            f"the strategy {name} lets each host run ahead, but cluster work is done once for all",
            "give the play `strategy: linear`",
        )


def hosts_in_inventory(action: ActionBase, task_vars: Mapping[str, Any]) -> Iterator[Finding]:
    """Ansible picks a play's hosts before it reads their variables."""
    ours = Path(task_vars["playbook_dir"]).resolve() == _PLAYBOOKS
    if ours and task_vars.get("gpu_hosts", "gpu_nodes") != "gpu_nodes" and "gpu_hosts" not in _of_the_play(action):
        summary = "gpu_hosts is set in the inventory, where it cannot pick the hosts, so all of gpu_nodes would run"
        yield Finding("options-invalid", summary, "give it with -e, or on the import, and take it out of the inventory")


def unread_variables(
    action: ActionBase, task_vars: Mapping[str, Any], known: HostVariables, hosts: Collection[str]
) -> Iterator[Finding]:
    """Ansible reads the group_vars and host_vars beside the playbook that holds the play, not beside its importer."""
    read = [action._loader.get_basedir(), *task_vars.get("ansible_inventory_sources", ())]
    folders = {(path.parent if path.is_file() else path).resolve() for path in map(Path, read)}
    given = [Path(name).resolve() for name in context.CLIARGS.get("args") or () if Path(name).is_file()]
    homes = {file.parent for top in given for file in (top, *_importers(action, top))}
    for home in sorted(homes - folders):
        if not any((home / name).is_dir() for name in ("group_vars", "host_vars")):
            continue
        winning = _of_the_play(action)
        missed: dict[str, list[str]] = {}
        for host in hosts:
            settings = known.of(host)
            for name, value in _beside(action, home, known.inventory.get_host(host)).items():
                matters = name in variables() or name in settings.uses
                if matters and name not in winning and settings.uses.get(name) != value:
                    missed.setdefault(name, []).append(host)
        if missed:
            yield Finding(
                "playbook-vars-unread",
                f"Ansible does not give an imported playbook the group_vars and host_vars in {home}",
                "move them beside the inventory; or keep an empty inventory file in that folder, and add it with -i",
                [f"{name} for {listed(names)}" for name, names in missed.items()],
            )


def _importers(action: ActionBase, playbook: Path) -> Iterator[Path]:
    """The playbooks, from this one down, that import one of ours. Ansible has read them all, so none imports itself."""
    for entry in action._loader.load_from_file(str(playbook)):
        name = str(entry.get("import_playbook") or entry.get("ansible.builtin.import_playbook") or "")
        if name.startswith("gpuops.bringup."):
            yield playbook
        elif name and (playbook.parent / name).is_file():
            yield from _importers(action, (playbook.parent / name).resolve())


def _of_the_play(action: ActionBase) -> Collection[str]:
    """The variables that -e, the import or the play sets. They win over any file beside a playbook."""
    return {*action._task.get_play().get_vars(), *action._task.get_variable_manager().extra_vars}


def _beside(action: ActionBase, folder: Path, host: Any) -> Mapping[str, Any]:
    groups = sorted(host.get_groups(), key=lambda group: (group.depth, group.priority, group.name))
    found: Mapping[str, Any] = combine_vars(
        *(get_vars_from_path(action._loader, str(folder), entities, "task") for entities in (groups, [host]))
    )
    return found
