#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_diagnosis_info
short_description: Name the root cause on GPU nodes, or for one pod
version_added: 0.1.0
description:
  - Follows each GPU node's chain to its first broken link, prints the evidence and the fix, and folds the symptoms in.
  - It knows the GPU Operator from v1.8 on, NVIDIADriver mode, and a standalone device plugin.
  - It needs only rights to read, and says what it may not read. Logs are read for unhealthy containers only, up to
    1,000 lines and 512 KiB each.
  - The task does not fail on findings.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.hosts
  - gpuops.bringup.options.proxy
options:
  pod:
    description: Explain this pod, given as C(namespace/name).
    type: str
  bundle:
    description:
      - Read this in place of a cluster. It is a bundle's folder, or a file of up to 256 MiB from C(kubectl get) with
        C(-o json) or C(-o yaml).
    type: path
  save_bundle:
    description: Save what was read in this folder, without secrets. That is output, and does not count as a change.
    type: path
  only_hosts:
    description: Look only at the nodes of O(hosts).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Why is this notebook pending?
  gpuops.bringup.gpu_diagnosis_info:
    pod: jupyterhub/jupyter-ada
  delegate_to: localhost
  run_once: true

- name: Read a bundle from a cluster that is out of reach
  gpuops.bringup.gpu_diagnosis_info:
    bundle: ./site-b
"""

RETURN = r"""
gpu_nodes:
  description: The nodes that are known to have GPUs. With O(only_hosts), only those that were looked at.
  returned: success
  type: list
  elements: str
findings:
  description: Root causes first. Each has C(code), C(severity), C(node), C(summary), C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER, HOSTS, PROXY

ARGUMENTS: Params = {
    **CLUSTER,
    "hosts": HOSTS,
    "proxy": PROXY,
    "pod": {},
    "bundle": {"type": "path"},
    "save_bundle": {"type": "path"},
    "only_hosts": {"type": "bool", "default": False},
}


def run(call: Call) -> Params:
    from ..module_utils._diagnosis.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
