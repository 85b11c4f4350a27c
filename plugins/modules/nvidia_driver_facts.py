#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_driver_facts
short_description: Gather a host's NVIDIA GPUs, driver, toolkit, runtime and exporters
version_added: 0.1.0
description:
  - Reads everything that bring-up needs to know about a host, in one round trip and with Python's standard library
    only.
  - GPUs come from the PCI bus, so they show with no driver. What is not known is null, never zero.
  - What the GPU Operator installed is reported as the operator's, never as the host's own.
  - A failing C(nvidia-smi) is reported in the facts, and one that hangs is given up after 10 seconds.
author: gpuops.bringup maintainers
extends_documentation_fragment: gpuops.bringup.options
options:
  root:
    description: Read files under this folder, as from a container that has the host mounted.
    type: path
    default: /
  nvidia_smi:
    description: Path of C(nvidia-smi), if it is in none of the usual places.
    type: path
"""

EXAMPLES = r"""
- name: Look at the host
  gpuops.bringup.nvidia_driver_facts:
  become: true

- name: Show what it has
  ansible.builtin.debug:
    msg: "{{ ansible_facts.nvidia.gpus | length }} GPUs, driver from {{ ansible_facts.nvidia.driver.source }}"
"""

RETURN = r"""
ansible_facts:
  description: Facts about the host.
  returned: always
  type: dict
  contains:
    nvidia:
      description: All of them.
      type: dict
      contains:
        gpus:
          description: Each GPU's C(pci_address), C(name), C(uuid), C(memory_mib) and C(kernel_driver).
          type: list
          elements: dict
        driver:
          description: C(version), C(source) (V(host), V(operator) or V(none)), the path C(nvidia_smi), and its
            C(error).
          type: dict
        toolkit:
          description: C(source), and the path C(runtime_binary) of C(nvidia-container-runtime).
          type: dict
        runtime:
          description:
            - containerd's C(name), C(version), C(config_path) and C(socket), and whether a restart would stop
              containers.
            - From its own reading of its config, C(handlers), the C(default) one and C(cdi); or else the C(error).
          type: dict
        platform:
          description: V(standard), V(rke2), V(k3s), V(microk8s) or V(k0s).
          type: str
        os:
          description: The OS, as in the tags of NVIDIA's driver images.
          type: str
          sample: ubuntu24.04
        exporters:
          description: systemd units that run dcgm-exporter, each with C(unit), C(path), C(active) and C(enabled).
          type: list
          elements: dict
"""

from dataclasses import asdict
from pathlib import Path

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._host.facts import gather

ARGUMENTS: Params = {"root": {"type": "path", "default": "/"}, "nvidia_smi": {"type": "path"}}


def run(call: Call) -> Params:
    facts = gather(Path(call.params["root"]).absolute(), call.params["nvidia_smi"])
    return {"changed": False, "ansible_facts": {"nvidia": asdict(facts)}}


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
