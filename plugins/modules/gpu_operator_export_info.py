#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_operator_export_info
short_description: Work out the smallest Helm values that reproduce a cluster's GPU Operator
version_added: 0.1.0
description:
  - Reads the Helm release together with any edits of its ClusterPolicy. With no release, it reads the ClusterPolicy
    alone, from the cluster or from a file.
  - Defaults, keys that the chart never reads, and secrets are left out. The values are rendered and compared with the
    ClusterPolicy, and a finding lists what they do not reproduce.
  - A release holds its chart, so nothing is downloaded. For a ClusterPolicy alone, O(version) defaults to the one in
    its label C(helm.sh/chart).
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.chart
  - gpuops.bringup.options.proxy
  - gpuops.bringup.options.mirror
options:
  policy_file:
    description:
      - A ClusterPolicy saved as YAML or JSON, alone or in a list, of up to 8 MiB. No cluster is then needed.
      - If the list has the device plugin's ConfigMap too, that is exported with it.
    type: path
  namespace:
    description: Where to look for a release whose ClusterPolicy and Deployment are both gone.
    type: str
    default: gpu-operator
"""

EXAMPLES = r"""
- name: Read the values of the old cluster
  gpuops.bringup.gpu_operator_export_info:
    kubeconfig: old.kubeconfig
  register: old

- name: Install the same on the new one
  gpuops.bringup.gpu_operator_release:
    version: "{{ old.version }}"
    release_values: "{{ old.release_values }}"
"""

RETURN = r"""
release_values:
  description: The values.
  returned: success
  type: dict
version:
  description: The version of the chart that they are for.
  returned: success
  type: str
content:
  description: The values as the text of a file.
  returned: success
  type: str
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CHART, CLUSTER, PLACE

ARGUMENTS: Params = {**CLUSTER, **CHART, "policy_file": {"type": "path"}, "namespace": PLACE["namespace"]}


def run(call: Call) -> Params:
    from ..module_utils._release.export import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
