#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_operator_values_info
short_description: Check Helm values against the GPU Operator's chart
version_added: 0.1.0
description:
  - Finds keys that no template reads, fields that the chart's CRDs refuse or drop, values that do not render, and
    mistakes in the device plugin's own config. All are reported in one go, with their file and line.
  - It works from the chart that it is given, and needs no cluster.
  - The task does not fail on findings. It fails only if it cannot get the chart, or has no Helm.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.chart
  - gpuops.bringup.options.proxy
  - gpuops.bringup.options.mirror
  - gpuops.bringup.options.values
options:
  kubernetes_version:
    description: The cluster's version, such as V(v1.34.3), for a warning if NVIDIA did not test the chart with it.
    type: str
"""

EXAMPLES = r"""
- name: Check a values file before it is merged
  gpuops.bringup.gpu_operator_values_info:
    version: v26.7.0
    values_files: [gpu-operator-values.yml]
  register: check
  failed_when: not check.valid
"""

RETURN = r"""
valid:
  description: False if any finding is an error.
  returned: success
  type: bool
version:
  description: The chart's version.
  returned: when the files could be read
  type: str
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CHART, VALUES

ARGUMENTS: Params = {**CHART, **VALUES, "kubernetes_version": {}}


def run(call: Call) -> Params:
    from ..module_utils._release.offline import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
