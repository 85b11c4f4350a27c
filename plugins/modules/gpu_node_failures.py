#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_node_failures
short_description: Note on each Node the faults that its host showed
version_added: 0.2.0
description:
  - No pod can see an Xid in the kernel's log. Without this note, a later proof from pods alone would pass the node.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
options:
  to_remember:
    description: The result of that name from M(gpuops.bringup.gpu_plan_info).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Note the faults on their Nodes
  gpuops.bringup.gpu_node_failures:
    to_remember: "{{ plan.to_remember }}"
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
findings:
  description: Why the Nodes could not be written to, if they could not.
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER

ARGUMENTS: Params = {**CLUSTER, "to_remember": {"type": "dict", "required": True}}


def run(call: Call) -> Params:
    from ..module_utils._workflows.remember import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
