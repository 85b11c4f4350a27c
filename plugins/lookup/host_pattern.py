# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: host_pattern
short_description: Return a host pattern, or fail if it matches no host
version_added: 0.1.0
description:
  - Ansible skips a play that matches no host, and exits with 0. In a play's C(hosts), this lookup makes that an error.
author: gpuops.bringup maintainers
options:
  _terms:
    description: The pattern.
    required: true
  required:
    description: With V(false), a pattern that matches nothing is returned all the same.
    type: bool
    default: true
  reports:
    description: The play writes a report. If no host matches, that error replaces the one in C(gpu_report_dir).
    type: bool
    default: false
  otherwise:
    description: The pattern to return if the first matches no host, and there is no C(--limit).
    type: str
"""

EXAMPLES = r"""
- name: A play that must have hosts
  hosts: "{{ query('gpuops.bringup.host_pattern', 'gpu_nodes') }}"
  tasks: []
"""

RETURN = r"""
_list:
  description: The pattern.
  type: list
  elements: str
"""

from contextlib import suppress
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.plugins.lookup import LookupBase
from ansible.vars.manager import VariableManager

from ..module_utils._findings import Finding
from ..plugin_utils._report import outdated


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[str]:
        self.set_options(direct=options)
        patterns: list[str] = self._flatten(terms)
        if not self.get_option("required") or any(map(context.CLIARGS.get, ("syntax", "listtasks", "listtags"))):
            return patterns
        inventory = InventoryManager(self._loader, parse=False)
        for group, hosts in variables["groups"].items():
            inventory.add_group(group)
            for host in hosts:
                inventory.add_host(host, group)
        limit = context.CLIARGS.get("subset")
        inventory.subset(limit)
        if not inventory.get_hosts(patterns):
            if self.get_option("otherwise") and not limit:
                return [self.get_option("otherwise")]
            within = f" within --limit {limit}" if limit else ""
            cause = Finding(
                "no-hosts-matched",
                f"no host matches '{','.join(patterns)}'{within}",
                "Give an inventory with -i, and put the GPU hosts in the group gpu_nodes or name them with "
                "-e gpu_hosts=PATTERN",
            )
            if self.get_option("reports"):
                outdated.replace(self._report_folder(variables), cause)
            raise AnsibleError(f"{cause.summary} ({cause.code}). {cause.fix}.")
        return patterns

    def _report_folder(self, variables: Any) -> str:
        """A play without hosts has none of their variables. Of several folders, none is known to be this run's."""
        if variables.get("gpu_report_dir"):
            return str(self._templar.template(variables["gpu_report_dir"]))
        inventory = InventoryManager(self._loader, variables.get("ansible_inventory_sources"))
        manager, folders = VariableManager(self._loader, inventory), set()
        for host in inventory.get_hosts("gpu_nodes" if "gpu_nodes" in inventory.groups else "all"):
            known = {**variables, **manager.get_vars(host=host)}
            with suppress(AnsibleError):
                folders.add(
                    self._templar.copy_with_new_env(available_variables=known).template(known.get("gpu_report_dir"))
                )
        folders -= {None, ""}
        return str(folders.pop()) if len(folders) == 1 else ""
