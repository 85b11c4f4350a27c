# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: play_hosts
short_description: The play's hosts, as the cluster modules take them
version_added: 0.1.0
description:
  - Lists the hosts that the role C(gpu_preflight) or C(gpu_verify) has seen last, failed ones included.
  - Those of an earlier play, or of an earlier batch under C(serial), are left out.
author: gpuops.bringup maintainers
options:
  facts:
    description: Add the facts that C(gpu_preflight) gathered from each active host.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Plan for the whole play
  gpuops.bringup.gpu_plan_info:
    hosts: "{{ query('gpuops.bringup.play_hosts') }}"
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
_list:
  description: Entries for the option C(hosts).
  type: list
  elements: dict
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._run import current_result


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[dict[str, Any]]:
        self.set_options(direct=options)
        batch, entries = set(variables["ansible_play_batch"]), []
        started = variables.get("__gpu_host", {}).get("run", {}).get("started")
        for name in variables["ansible_play_hosts_all"]:
            known = variables["hostvars"][name]
            identity = known.get("__gpu_host")
            if identity and identity.get("run", {}).get("started", 0) == started:
                # Under a `rescue` of the user's, a host that has failed stays in the batch.
                active = name in batch and current_result(known)["status"] != "failed"
                looked = known.get("__gpu_facts", {}) if active and self.get_option("facts") else {}
                facts = looked.get("ansible_facts", {}).get("nvidia")
                reason = looked.get("msg") if looked.get("unreachable") else None
                entries.append(
                    {**identity["entry"], "name": name, "active": active, "facts": facts, "unreachable": reason}
                )
        return entries
