#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_host_conflicts
short_description: Stop a dcgm-exporter that systemd runs on a host
version_added: 0.1.0
description:
  - Finds units by what they run, copies each to C(/var/lib/gpuops-bringup/saved), then stops and disables it.
  - It never reloads systemd, since that can cut running containers off from their GPUs.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
seealso:
  - module: gpuops.bringup.gpu_conflicts
options:
  units:
    description: Only these units. Defaults to all that run dcgm-exporter.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Stop the packaged exporter
  gpuops.bringup.gpu_host_conflicts:
  become: true
"""

RETURN = r"""
removed:
  description: The units that were stopped and disabled. A finding gives the command that restores each.
  returned: success
  type: list
  elements: str
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._host.exporters import remove

ARGUMENTS: Params = {"units": {"type": "list", "elements": "str"}}


def run(call: Call) -> Params:
    return remove(call.params["units"], call.check_mode)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
