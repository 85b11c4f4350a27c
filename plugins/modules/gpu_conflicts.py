#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_conflicts
short_description: Save and remove what competes with the GPU Operator in the cluster
version_added: 0.1.0
description:
  - Finds dcgm-exporter, other NVIDIA exporters, a standalone device plugin or GPU feature discovery, and whatever
    holds port 9400, by what they run. The operator's own are never touched.
  - Follows each to its top owner, and removes it there. That is a bare workload, a Helm release, a Rancher App, or a
    HelmChart or manifest of RKE2 or k3s. It is saved in a Secret first, and a finding gives the command that restores
      it.
  - Removes nothing, and fails, if Git or another controller manages one, if its release holds more, if a Prometheus
    scrapes it and would not scrape the operator's, or if a device plugin serves running pods.
  - What may be something else, or does other work too, is only reported.
  - Another exporter is only reported, unless it holds the port that the operator's needs.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.hosts
seealso:
  - module: gpuops.bringup.gpu_host_conflicts
options:
  nodes:
    description: The nodes where the operator's exporter will run. Defaults to all. O(hosts) takes its place and
      that of O(scope), if given; a manifest is removed only with the facts of every server.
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
  operator_values:
    description:
      - The operator's values, of which C(dcgmExporter), C(devicePlugin), C(gfd), C(dcgm), C(sandboxWorkloads) and
        C(daemonsets.tolerations) count.
      - A program is removed only if the operator's own will run on all of its nodes. Here, only the exporter is
        enabled by default.
    type: dict
    default: {}
  keep:
    description:
      - Workloads or releases to leave alone, with or without their kind and namespace, in any case.
      - An entry that names nothing stops the task if anything would be removed.
    type: list
    elements: str
    default: []
  rancher:
    description: With this, a Rancher App is uninstalled through Rancher's API. Without, Helm does the same.
    type: dict
    suboptions:
      url:
        description: Rancher's URL.
        type: str
        required: true
      token:
        description: An API token.
        type: str
        required: true
      ca_file:
        description: PEM file with the CA of Rancher's certificate.
        type: path
  timeout:
    description: Seconds to wait for each to be gone.
    type: int
    default: 180
  planned:
    description: Remove only those with these titles, which the plan has shown. By default, all that may go.
    type: list
    elements: str
  plugin_restarts:
    description:
      - Nodes from whose hosts a device plugin is about to be removed. They are only marked.
      - The next call without this option restarts the operator's plugin on each marked node.
    type: list
    elements: str
  expect_gone:
    description: RV(removed) of an earlier task. Nothing is removed, and the task fails if one of them is back.
    type: list
    elements: str
  allow_disruption:
    description: Remove a program even if it serves nodes outside O(scope), or running pods.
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
from ..module_utils._options import CLUSTER, HOSTS, KEEP, NAMES, PLACE, RANCHER

ARGUMENTS: Params = {
    **CLUSTER,
    **PLACE,
    "nodes": NAMES,
    "scope": NAMES,
    "hosts": HOSTS,
    "operator_values": {"type": "dict", "default": {}},
    "keep": KEEP,
    "rancher": RANCHER,
    "timeout": {"type": "int", "default": 180},
    "planned": NAMES,
    "plugin_restarts": NAMES,
    "expect_gone": NAMES,
}


def run(call: Call) -> Params:
    from ..module_utils._conflicts.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
