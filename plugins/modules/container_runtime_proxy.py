#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_runtime_proxy
short_description: Send the container runtime's image pulls through a proxy
version_added: 0.1.0
description:
  - Writes the proxy to a file that only root can read, has the runtime's systemd unit load it, and restarts the unit.
    If it does not come back, the old settings are restored.
  - On RKE2, k3s and k0s, the variables reach containerd alone. The CA is trusted by the runtime alone.
  - Servers of RKE2, k3s and k0s restart one at a time.
  - The proxy is tried first. One that another tool set is kept, if it can be reached and takes its login.
  - What the host can pull directly stays direct. Each known registry is tried when the settings change.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.proxy
requirements:
  - systemd and root, on the host
options:
  runtime:
    description: Defaults to the one that the kubelet uses. RKE2, k3s, MicroK8s and k0s are detected.
    type: str
    choices: [containerd, docker, crio]
  ca:
    description: The CA's certificates, as PEM text. O(proxy.ca_file) is ignored, since it names a file elsewhere.
    type: str
  also_direct:
    description: More for O(proxy.no_proxy), such as the cluster's own ranges.
    type: list
    elements: str
    default: []
  registries:
    description: Registries that the cluster pulls from, as C(host) or C(host:port), besides those in the host's files.
    type: list
    elements: str
    default: []
  gpu_pods:
    description: The GPU pods on the node. With any, the first change is refused, since it needs a C(daemon-reload).
    type: list
    elements: str
    default: []
  allow_disruption:
    description: Go on with O(gpu_pods), or with a restart that stops containers.
    type: bool
    default: false
  state:
    description: V(absent), or an empty O(proxy) and O(ca), removes what this module wrote.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Pull images through the proxy
  gpuops.bringup.container_runtime_proxy:
    proxy:
      https: http://proxy.example.com:3128
      no_proxy: [registry.example.com, 10.96.0.0/12]
    ca: "{{ lookup('ansible.builtin.file', 'proxy-ca.pem') }}"
  become: true
"""

RETURN = r"""
restarted:
  description: Whether the runtime was restarted.
  returned: success
  type: bool
unit:
  description: The systemd unit.
  returned: when a proxy is or was set
  type: str
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Params, run_module
from ..module_utils._options import PROXY
from ..module_utils._runtime.proxy import run

ARGUMENTS: Params = {
    "runtime": {"choices": ["containerd", "docker", "crio"]},
    "_turn": {"type": "bool"},  # From the action plugin.
    "proxy": PROXY,
    "ca": {},
    "also_direct": {"type": "list", "elements": "str", "default": []},
    "registries": {"type": "list", "elements": "str", "default": []},
    "gpu_pods": {"type": "list", "elements": "str", "default": []},
    "allow_disruption": {"type": "bool", "default": False},
    "state": {"choices": ["present", "absent"], "default": "present"},
}


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
