#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_verify_pod
short_description: Prove that nodes' GPUs are allocatable and run CUDA
version_added: 0.1.0
description:
  - Runs one pod on each node, all at once and through the scheduler, with a vectoradd container for each free GPU.
  - A container proves its GPU if it sees that one alone, completes, and prints C(Test PASSED). Distinct UUIDs are
    counted. The task fails if any node does.
  - Each container also reads its GPU's health counters. Uncorrected ECC errors, a row remap that is pending or has
    failed, and the like fail the node.
  - GPUs that other pods hold are left alone, and the node is then V(busy). That fails the task, unless the node has
    passed before with the same driver and GPUs, or was in service before the first run and its GPU pods are ready.
  - A check that fails is remembered on the Node, and fails it until that same check passes.
  - Where GPUs are sliced (time-slicing, MPS or MIG), enough slices are asked for to reach every GPU.
  - An entry of O(hosts) can have its own settings, under C(verify).
  - The pods pass restricted Pod Security and are always deleted. The only changes are to the record
    on a Node, and by O(uncordon).
  - It needs no operator, only GPUs that some device plugin advertises.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.hosts
  - gpuops.bringup.options.mirror
attributes:
  check_mode:
    details: No pod is created, and each node's status is V(unknown).
options:
  nodes:
    description: The nodes to verify. Defaults to every GPU node. O(hosts) takes its place, if that is given.
    type: list
    elements: str
  image:
    description: An image with CUDA's vectoradd sample, and C(sh).
    type: str
    default: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
  command:
    description:
      - The program in O(image), for one that is not named C(cuda-sample).
      - Without it, such an image's entrypoint runs, and a second pod names the GPUs and reads their counters.
    type: list
    elements: str
  expect:
    description: What each node must have. An entry of O(hosts) can have its own.
    type: dict
    suboptions:
      count:
        description: The number of physical GPUs.
        type: int
      model:
        description: Whole words of the model's name, in any case, such as V(H100).
        type: str
      driver:
        description: The driver's version, or its first parts, such as V(580).
        type: str
  test:
    description:
      - A test of your own. It gets all GPUs of each idle node that vectoradd has passed, or runs on a slice of each.
      - A node on which it cannot run is V(busy), and fails the task unless it has passed this test before.
    type: dict
    suboptions:
      image:
        description: Its image, which must work as a user other than root.
        type: str
        required: true
      command:
        description: In place of the image's entrypoint.
        type: list
        elements: str
      expect:
        description: Text that the last 1,000 lines of its output must hold. It must end with 0 in any case.
        type: str
      timeout:
        description: Seconds to wait at most.
        type: int
        default: 1800
  every_slice:
    description: Has no effect, since every MIG slice is always tested.
    type: bool
    default: false
  uncordon:
    description: Uncordon each node that passes.
    type: bool
    default: false
  image_pull_secrets:
    description: Names of pull secrets in O(namespace).
    type: list
    elements: str
    default: []
  namespace:
    description: Where the pods run. Defaults to the operator's namespace, or to V(default) if there is no operator.
    type: str
  timeout:
    description: Seconds to wait at most, the image's download included.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Prove every GPU node
  gpuops.bringup.gpu_verify_pod:
  delegate_to: localhost
  run_once: true

- name: Prove two nodes, with an image from a mirror
  gpuops.bringup.gpu_verify_pod:
    nodes: [gpu-1, gpu-2]
    image: registry.example.com/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
nodes:
  description: One entry for each node.
  returned: when the cluster could be read
  type: list
  elements: dict
  contains:
    name:
      description: The Node's name.
      type: str
    status:
      description: V(passed), V(failed) or V(busy); V(unknown) in check mode.
      type: str
    gpus:
      description: Its physical GPUs. Null if that is not known.
      type: int
    model:
      description: Their model.
      type: str
    allocatable:
      description: The GPUs, or slices, that it offers.
      type: int
    proved:
      description: On how many distinct GPUs vectoradd passed. Null if it did not run.
      type: int
    example:
      description: After a pass, the C(image), C(resource), C(runtime_class), C(tolerations) and C(pull_secrets) that
        worked.
      type: dict
    sliced:
      description: Whether it offers slices rather than whole GPUs.
      type: bool
    driver:
      description: The driver's version.
      type: str
hosts:
  description: The Node name of each entry of O(hosts).
  returned: when the cluster could be read
  type: dict
suspects:
  description: The entries of O(hosts) on which vectoradd ran and failed, and no other pod holds a GPU.
  returned: when the cluster could be read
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
from ..module_utils._options import VERIFY

ARGUMENTS: Params = VERIFY


def run(call: Call) -> Params:
    from ..module_utils._verify.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
