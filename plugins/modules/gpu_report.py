#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_report
short_description: Print a table of the play's GPU nodes, and the causes of failure
version_added: 0.1.0
description:
  - Reads C(gpu_result) of every host of the play, failed and unreachable ones included.
  - Prints to stdout under the default callback, and to stderr under any other, so that JSON output stays valid.
  - After a pass, it prints a pod and a JupyterHub profile that get a GPU on this cluster.
  - Sets the stat C(gpu_bringup), as M(ansible.builtin.set_stats) would, with each host's status and cause.
  - It runs on the controller. Its files are output, so they are written in check mode too, and are no change.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
options:
  dir:
    description: A folder for C(gpu-report.json), C(gpu-report.xml) (JUnit) and C(gpu-report.html).
    type: path
"""

EXAMPLES = r"""
- name: Show how the nodes fared
  gpuops.bringup.gpu_report:
  run_once: true
"""

RETURN = r"""
text:
  description: What was printed.
  returned: always
  type: str
files:
  description: The files that were written.
  returned: always
  type: list
  elements: str
"""
