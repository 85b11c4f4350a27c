#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_conflicts
short_description: Save and remove a hand-installed dcgm-exporter in the cluster
version_added: 0.1.0
description:
  - Finds DaemonSets that run dcgm-exporter, in every namespace. The operator's own is never touched.
  - Saves each in a Secret beside it, then removes it, through Helm if it is a release. A finding gives the command that
    restores it.
  - Removes nothing, and fails, if another tool manages an exporter, if its release holds more than an exporter,
    or if a Prometheus scrapes it and would not scrape the operator's.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
seealso:
  - module: gpuops.bringup.gpu_host_conflicts
options:
  nodes:
    description: The nodes where the operator's exporter will run. Defaults to all.
    type: list
    elements: str
  scope:
    description:
      - All nodes of this run, failed ones included. Defaults to O(nodes).
      - An exporter that also serves a failed node is kept. One that also serves a node outside the scope stops the
        task.
    type: list
    elements: str
  namespace:
    description: The operator's namespace.
    type: str
    default: gpu-operator
  operator_exporter:
    description: The section C(dcgmExporter) of the operator's values. With C(enabled) false, nothing is removed.
    type: dict
    default: {}
  allow_disruption:
    description: Remove an exporter even if it serves nodes outside O(scope).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Make way for the operator's exporter
  gpuops.bringup.gpu_conflicts:
    kubeconfig: ~/.kube/production
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
removed:
  description: What was removed.
  returned: success
  type: list
  elements: str
  sample: [Helm release monitoring/dcgm]
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER, NODES, PLACE

ARGUMENTS: Params = {
    **CLUSTER,
    **PLACE,
    "nodes": NODES,
    "scope": NODES,
    "operator_exporter": {"type": "dict", "default": {}},
}


def run(call: Call) -> Params:
    from ..module_utils._conflicts.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
