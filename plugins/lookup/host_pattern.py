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

from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.plugins.lookup import LookupBase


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
            raise AnsibleError(
                f"no host matches '{','.join(patterns)}'{within} (no-hosts-matched). "
                "Give an inventory with -i, and put the GPU hosts in the group gpu_nodes or name them with "
                "-e gpu_hosts=PATTERN."
            )
        return patterns
