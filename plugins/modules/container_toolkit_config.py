#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_toolkit_config
short_description: Add the NVIDIA runtime to containerd, Docker, CRI-O, RKE2 or k3s
version_added: 0.1.0
description:
  - Adds the handler C(nvidia), and keeps every other setting, and each file's comments, mode, owner, labels and line
    endings. A file is moved into place, with the old one kept beside it as C(*.bak).
  - The runtime takes it up only after a change. If it does not, the old files are restored.
  - For containerd, the handler is a copy of the one in use, and containerd itself checks the new file. If an import
    overrides the main file's CRI settings, that is the one that is edited.
  - Docker is reloaded, so no container stops. CRI-O gets a drop-in.
  - The file that RKE2 or k3s generates is never edited. They are restarted to detect the runtime, servers one at a
    time. The default goes in C(config.yaml.d), and a template of your own that leaves out the detected runtimes gets
    the handler added.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
requirements:
  - The Python package tomlkit, on the controller, for containerd
  - systemd and root, on the host
options:
  runtime:
    description: Defaults to the one that the kubelet uses. RKE2 and k3s count as V(containerd), and are detected.
    type: str
    choices: [containerd, docker, crio]
  config_path:
    description: The main config file, of up to 1 MiB. Defaults to the one that the service runs with.
      For CRI-O, the drop-in to write.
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
    description: Restart or reload the runtime after a change, or if an earlier run changed the file and did not get to
      restart it.
    type: bool
    default: true
  allow_disruption:
    description: Restart even if that stops running containers, as it does for O(state=absent) on Docker.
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

- name: Add it to a Docker that runs beside the kubelet's runtime
  gpuops.bringup.container_toolkit_config:
    runtime: docker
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
  description: Whether the runtime was restarted.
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
    "runtime": {"choices": ["containerd", "docker", "crio"]},
    "config_path": {"type": "path"},
    "runtime_binary": {"type": "path", "default": "/usr/bin/nvidia-container-runtime"},
    "set_as_default": {"type": "bool", "default": False},
    "restart": {"type": "bool", "default": True},
    "allow_disruption": {"type": "bool", "default": False},
    "state": {"choices": ["present", "absent"], "default": "present"},
    # These two come from the action plugin.
    "_edit": {"no_log": True},
    "_turn": {"type": "bool"},
}


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
