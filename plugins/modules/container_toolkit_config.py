#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_toolkit_config
short_description: Add the NVIDIA runtime to containerd
version_added: 0.1.0
description:
  - Adds the handler C(nvidia), as a copy of the handler in use, and keeps every other setting and comment.
  - containerd itself checks the new file. It is then moved into place, with the old one kept beside it as C(*.bak).
  - containerd restarts only after a change. If it does not come back, the old file is restored and it is started on
    that.
  - If an imported file overrides the main file's CRI settings, the imported file is the one that is edited.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
requirements:
  - The Python package tomlkit, on the controller
  - systemd and root, on the host
options:
  runtime:
    description: The container runtime.
    type: str
    choices: [containerd]
    default: containerd
  config_path:
    description: The main config file, of up to 1 MiB. Defaults to the one that the service runs with.
    type: path
  runtime_binary:
    description: Path of NVIDIA's runtime. It must exist.
    type: path
    default: /usr/bin/nvidia-container-runtime
  set_as_default:
    description: Make C(nvidia) the default handler. With V(false), the default is left as it is.
    type: bool
    default: false
  restart:
    description: Restart containerd after a change, or if an earlier run changed the file and did not get to restart it.
    type: bool
    default: true
  allow_disruption:
    description: Restart even if the service's C(KillMode) would stop running containers.
    type: bool
    default: false
  state:
    description: V(absent) undoes what this module changed, as noted in a hidden file beside the config. A handler that
      was there before stays.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Make NVIDIA's runtime the default
  gpuops.bringup.container_toolkit_config:
    set_as_default: true
  become: true

- name: Take it out again
  gpuops.bringup.container_toolkit_config:
    state: absent
  become: true
"""

RETURN = r"""
path:
  description: The file that was edited.
  returned: when the config changed
  type: str
backup_file:
  description: The copy of the old file, if there was one.
  returned: when the config changed
  type: str
restarted:
  description: Whether containerd was restarted.
  returned: success
  type: bool
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Params, run_module
from ..module_utils._runtime.step import run

ARGUMENTS: Params = {
    "runtime": {"choices": ["containerd"], "default": "containerd"},
    "config_path": {"type": "path"},
    "runtime_binary": {"type": "path", "default": "/usr/bin/nvidia-container-runtime"},
    "set_as_default": {"type": "bool", "default": False},
    "restart": {"type": "bool", "default": True},
    "allow_disruption": {"type": "bool", "default": False},
    "state": {"choices": ["present", "absent"], "default": "present"},
    "_edit": {"no_log": True},  # From the action plugin.
}


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
