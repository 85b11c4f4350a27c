# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: cluster_python
short_description: The Python interpreter for cluster tasks on a host
version_added: 0.1.0
description:
  - For C(localhost) it is Ansible's own, which has the collection's requirements, whatever the inventory sets for all
    hosts.
  - For another host it is that host's C(ansible_python_interpreter).
author: gpuops.bringup maintainers
options:
  _terms:
    description: The host where cluster tasks run.
    required: true
"""

EXAMPLES = r"""
- name: Prove every GPU node
  gpuops.bringup.gpu_verify_pod:
  delegate_to: localhost
  vars:
    ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', 'localhost') }}"
"""

RETURN = r"""
_raw:
  description: The interpreter's path, or V(auto_silent).
  type: list
  elements: str
"""

import sys
from typing import Any

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[str]:
        host = terms[0]
        if host == "localhost":
            return [sys.executable]
        if host not in variables["hostvars"]:
            return ["auto_silent"]
        return [variables["hostvars"][host].get("ansible_python_interpreter", "auto_silent")]
