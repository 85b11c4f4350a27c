#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_host_conflicts
short_description: Save and stop what competes with the GPU Operator on a host
version_added: 0.1.0
description:
  - Stops and disables a systemd unit, stops a Docker container, and moves away the file of a static pod or a manifest.
    Each is saved in C(/var/lib/gpuops-bringup/saved) first.
  - It fails, and stops nothing, if other work or another unit would stop with one of them.
  - It never reloads systemd, since that can cut running containers off from their GPUs.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
seealso:
  - module: gpuops.bringup.gpu_conflicts
options:
  names:
    description: Names from C(ansible_facts.nvidia.exporters). Defaults to all that run dcgm-exporter and nothing else.
    type: list
    elements: str
  manifests:
    description: Files to move out of the manifests folder of RKE2 or k3s.
    type: list
    elements: str
    default: []
  expect_gone:
    description: Remove nothing, and fail if any of them is there.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Stop the packaged exporter
  gpuops.bringup.gpu_host_conflicts:
  become: true
"""

RETURN = r"""
removed:
  description: The names of what was removed. A finding gives the command that restores each.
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

from ..module_utils._entry import Params, run_module
from ..module_utils._host.removal import run
from ..module_utils._options import NAMES

ARGUMENTS: Params = {
    "names": NAMES,
    "manifests": {**NAMES, "default": []},
    "expect_gone": {"type": "bool", "default": False},
}


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
