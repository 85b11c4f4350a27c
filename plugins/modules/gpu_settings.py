#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_settings
short_description: Check the variables of all the collection's roles
version_added: 0.1.0
description:
  - Checks the first host's variables against the roles' argument specs. Each cluster task checks those of all hosts.
  - Replaces an earlier report in C(gpu_report_dir) with one that says that this run has not finished.
  - It refuses the strategies C(free) and C(host_pinned).
  - It runs on the controller. Each host's C(gpu_result) starts from its result.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
options:
  find_plan:
    description:
      - Check nothing. Each host can V(ask) and register that as C(__gpu_step).
      - V(answer) then returns RV(planned).
    type: str
    choices: [ask, answer]
"""

EXAMPLES = r"""
- name: Check the variables
  gpuops.bringup.gpu_settings:
  run_once: true
"""

RETURN = r"""
planned:
  description: Whether C(gpu_plan) is of this play, of these hosts and of these settings.
  returned: with O(find_plan=answer)
  type: bool
status:
  description: V(failed), or else V(unknown).
  returned: without O(find_plan)
  type: str
findings:
  description: What is wrong with the variables.
  returned: without O(find_plan)
  type: list
  elements: dict
"""
