#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_verdict
short_description: Take one host's share of a task's result, and fail the host if it must
version_added: 0.1.0
description:
  - Cluster tasks run once, for all nodes together. This task then runs for each host, so that one bad node fails that
    host only.
  - It adds the host's findings and figures to those in C(gpu_result). Register it under that name.
  - It runs on the controller, and changes nothing.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
options:
  of:
    description: The name of the variable that holds the result. By name, a large result is not copied for every host.
    type: str
    required: true
  also:
    description: The name of a second result, of a task on the host itself, whose findings add to the picture.
    type: str
  metrics:
    description: The name of a result of M(gpuops.bringup.gpu_metrics_info). An error on the host's node fails the host.
    type: str
  replaces_exporter:
    description: The task was to bring the operator's exporter up. If it failed, say how to get a removed one back.
    type: bool
    default: false
  own:
    description: The result is from a task on this host, so all of its findings are this host's.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Prove the play's nodes
  gpuops.bringup.gpu_verify_pod:
    nodes: "{{ ansible_play_batch }}"
  delegate_to: localhost
  run_once: true
  register: proof
  failed_when: false

- name: Fail the hosts that did not pass
  gpuops.bringup.gpu_verdict:
    of: proof
  register: gpu_result
"""

RETURN = r"""
status:
  description: V(passed) or V(busy) once the node is verified, V(failed) after any error, and otherwise V(unknown).
  returned: always
  type: str
findings:
  description: The findings about this host and about the whole run.
  returned: always
  type: list
  elements: dict
node:
  description: The host's Node name.
  returned: always
  type: str
"""
