#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_driver_upgrade
short_description: Upgrade the GPU Operator's driver, and prove each node before the next
version_added: 0.1.0
description:
  - Holds every node, changes the release, and lets the operator upgrade one canary and then batches.
  - A node stays cordoned until vectoradd has passed on each of its GPUs with the new driver.
  - A busy node waits for its GPU pods. They are evicted only with O(allow_disruption).
  - The state is on the Nodes. A run that is interrupted releases no further node, and the next one resumes.
  - Give the settings that M(gpuops.bringup.gpu_operator_release) was given. Only those under C(driver) may differ.
  - Nodes with a host driver, or with a skip label of your own, are left alone.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.chart
  - gpuops.bringup.options.proxy
  - gpuops.bringup.options.mirror
  - gpuops.bringup.options.values
  - gpuops.bringup.options.hosts
  - gpuops.bringup.options.release
attributes:
  check_mode:
    details: Gives the order and the GPU pods at stake. The new image is not pulled.
options:
  hosts:
    required: true
  driver_version:
    description: The driver to go to. Defaults to C(driver.version) of the values, or else to the release's.
    type: str
  batch:
    description: How many nodes go at once after the canary. V(0) is what C(driver.upgradePolicy) allows.
    type: int
    default: 0
  max_failures:
    description: How many nodes may fail before no more are released.
    type: int
    default: 0
  job_timeout:
    description: Seconds that a cordoned node's GPU pods get to end.
    type: int
    default: 600
  wait_timeout:
    description: Seconds to wait for each batch's driver at most.
    type: int
    default: 1200
  verify_image:
    description: As O(gpuops.bringup.gpu_verify_pod#module:image).
    type: str
  verify_command:
    description: As O(gpuops.bringup.gpu_verify_pod#module:command).
    type: list
    elements: str
  verify_test:
    description: As O(gpuops.bringup.gpu_verify_pod#module:test). A node must pass it too.
    type: dict
    suboptions:
      image:
        description: Its image.
        type: str
        required: true
      command:
        description: In place of the image's entrypoint.
        type: list
        elements: str
      expect:
        description: Text that its output must hold.
        type: str
      timeout:
        description: Seconds to wait at most.
        type: int
        default: 1800
  verify_image_pull_secrets:
    description: As O(gpuops.bringup.gpu_verify_pod#module:image_pull_secrets).
    type: list
    elements: str
  verify_namespace:
    description: As O(gpuops.bringup.gpu_verify_pod#module:namespace).
    type: str
  verify_timeout:
    description: As O(gpuops.bringup.gpu_verify_pod#module:timeout).
    type: int
"""

EXAMPLES = r"""
- name: Upgrade three nodes, two at a time after the canary
  gpuops.bringup.gpu_driver_upgrade:
    driver_version: "595.91.07"
    batch: 2
    hosts: [{name: gpu-1}, {name: gpu-2}, {name: gpu-3}]
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
driver_version:
  description: The driver that the nodes go to.
  returned: when there is a plan
  type: str
batches:
  description: The nodes in the planned order. The first batch is the canary, or what an earlier run had begun.
  returned: when the release was found
  type: list
  elements: list
jobs:
  description: The GPU pods of each node that is to change, at the start.
  returned: when the release was found
  type: dict
nodes:
  description: As M(gpuops.bringup.gpu_verify_pod) returns them. A node that was not tested is V(unknown).
  returned: when the release was found
  type: list
  elements: dict
hosts:
  description: The Node name of each entry of O(hosts).
  returned: when the release was found
  type: dict
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER, HOSTS, NAMES, RELEASE, TEST

ARGUMENTS: Params = {
    **CLUSTER,
    **RELEASE,
    "hosts": {**HOSTS, "required": True},
    "driver_version": {},
    "batch": {"type": "int", "default": 0},
    "max_failures": {"type": "int", "default": 0},
    "job_timeout": {"type": "int", "default": 600},
    "wait_timeout": {"type": "int", "default": 1200},
    "verify_image": {},
    "verify_command": NAMES,
    "verify_test": TEST,
    "verify_image_pull_secrets": {**NAMES, "no_log": False},
    "verify_namespace": {},
    "verify_timeout": {"type": "int"},
}


def run(call: Call) -> Params:
    from ..module_utils._upgrade.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
