#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_identity
short_description: Note who a host is, and which cluster it belongs to
version_added: 0.1.0
description:
  - The roles register its result for the lookup P(gpuops.bringup.play_hosts#lookup).
  - It runs on the controller, and contacts nothing. It takes the cluster's options so that hosts which differ in
    them, also by C(module_defaults) or C(environment), can be told apart.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
options:
  checked:
    description: The result of M(gpuops.bringup.gpu_settings). If that found an error, this task fails.
    type: dict
    required: true
  entry:
    description: What the host's entry in the option C(hosts) of the cluster modules is to hold.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Note who each host is
  gpuops.bringup.gpu_identity:
    checked: "{{ __gpu_step }}"
    entry:
      address: "{{ ansible_host }}"
  register: __gpu_host
"""

RETURN = r"""
entry:
  description: O(entry), with digests of the cluster's options. It holds no secret.
  returned: always
  type: dict
findings:
  description: Those of O(checked).
  returned: always
  type: list
  elements: dict
run:
  description: What the host's C(gpu_result) starts from in this run.
  returned: always
  type: dict
"""
