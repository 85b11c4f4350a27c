#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_plan_info
short_description: Plan the bring-up of GPU nodes, and find what would stop it
version_added: 0.1.0
description:
  - Turns host facts, one look at the cluster and the settings into a plan. It changes nothing.
  - A host with no SSH, that the operator has yet to come onto, is looked at from a short-lived privileged pod. That is
    left out under C(--check).
  - It reports findings and does not fail on them. It fails only if it cannot read the cluster, the chart or the values.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.hosts
  - gpuops.bringup.options.chart
  - gpuops.bringup.options.proxy
  - gpuops.bringup.options.mirror
  - gpuops.bringup.options.values
  - gpuops.bringup.options.release
options:
  driver_version:
    description: The operator's driver at a first install. An existing release that has another is an error.
    type: str
  earlier_batch:
    description: Under C(--check) and C(serial), the RV(derived_values) and RV(changes) of the batch that would have
      changed the release.
    type: dict
  keep:
    description: Names of exporters and device plugins to leave alone.
    type: list
    elements: str
    default: []
  verify_image:
    description: The image that will prove the GPUs, for RV(images).
    type: str
    default: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
  hosts:
    required: true
  verify_namespace:
    description: Where the vectoradd pods will run, for the check of rights. Defaults to the operator's namespace.
    type: str
"""

EXAMPLES = r"""
- name: Plan for one host
  gpuops.bringup.gpu_plan_info:
    hosts:
      - name: "{{ inventory_hostname }}"
        facts: "{{ ansible_facts.nvidia }}"
  delegate_to: localhost
  register: plan
"""

RETURN = r"""
hosts:
  description: Each host's Node name, or its own name if it has no Node.
  returned: success
  type: dict
scope:
  description: The Nodes that belong to this run, failed ones included.
  returned: success
  type: list
  elements: str
nodes:
  description: Each node's C(name), number of C(gpus), their C(model), and the C(driver) version.
  returned: success
  type: list
  elements: dict
release:
  description: The release's C(name), C(namespace) and chart C(version), and the C(action) - V(install), V(upgrade) or
    V(none).
  returned: when a plan was made
  type: dict
release_values:
  description: The values that the release will have, with secrets hidden.
  returned: when a plan was made
  type: dict
derived_values:
  description: The values that were derived from the fleet, for M(gpuops.bringup.gpu_operator_release).
  returned: when a plan was made
  type: dict
runtime:
  description: For each host that owns its toolkit, C(runtime_binary), C(set_as_default), and whether a change is
    C(pending).
  returned: when a plan was made
  type: dict
conflicts:
  description: What will be removed from the C(cluster) and from the C(hosts), and the C(operator_values) that
    decide it.
  returned: when a plan was made
  type: dict
changes:
  description: Each step, with its C(host) (null for the cluster), the C(action), which C(pods) feel it, and the way to
    C(undo) it.
  returned: when a plan was made
  type: list
  elements: dict
to_remember:
  description: The faults that the hosts showed, for the option of M(gpuops.bringup.gpu_node_failures).
  returned: success
  type: dict
hold:
  description: The Nodes that the operator will be kept off.
  returned: when a plan was made
  type: list
  elements: str
lift:
  description: The Nodes whose hold will be lifted.
  returned: when a plan was made
  type: list
  elements: str
runtime_proxy:
  description: The options for M(gpuops.bringup.container_runtime_proxy), with those that differ under C(hosts).
  returned: when a plan was made
  type: dict
images:
  description: The images that these nodes will pull. Each has its C(name), and the C(source) to copy it from.
  returned: when a plan was made
  type: list
  elements: dict
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER, HOSTS, KEEP, RELEASE, VERIFY_IMAGE

ARGUMENTS: Params = {
    **CLUSTER,
    **RELEASE,
    "hosts": {**HOSTS, "required": True},
    "driver_version": {},
    "earlier_batch": {"type": "dict"},
    "keep": KEEP,
    "verify_namespace": {},
    "verify_image": {"default": VERIFY_IMAGE},
}


def run(call: Call) -> Params:
    from ..module_utils._plan.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
