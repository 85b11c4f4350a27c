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
  - It runs on the controller, and changes nothing.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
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
"""
