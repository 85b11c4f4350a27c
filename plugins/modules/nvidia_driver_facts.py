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
  - A failing C(nvidia-smi) is a finding, and the other facts still arrive. One that hangs costs 10 seconds at most.
  - Without root, it reports what it can. It never fails on a finding.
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
  self_test:
    description:
      - Run a vectoradd on each idle GPU, straight through C(libcuda), in a process of its own and for 30 seconds at
        most. That tells a broken GPU or driver from broken Kubernetes plumbing.
      - A GPU on which any process has a context, or that has MIG on, is left alone. So are all in check mode.
    type: bool
    default: false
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
          description:
            - Each GPU's C(pci_address), C(device_id), C(name), C(uuid), C(memory_mib) and C(kernel_driver).
            - C(needs_flavour) of the kernel module, C(has_address_space), and whether the driver has C(lost) it.
            - C(mig_mode), C(fabric_state), C(ecc_mode), uncorrected C(ecc_errors), and the last day's C(xids).
            - C(counters) has the health counters of C(nvidia-smi -q -x) that do not read as healthy.
            - C(self_test) is V(passed), V(not run) with the reason, or what went wrong.
          type: list
          elements: dict
        driver:
          description:
            - C(source) (V(host), V(operator) or V(none)), the path C(nvidia_smi), and its C(error).
            - The loaded module's C(version) and C(flavour) (V(open) or V(proprietary)), the C(library_version), and
              whether apt C(upgrades_unattended) the libraries.
          type: dict
        kernel:
          description: C(nouveau), C(vfio_claims_gpus), C(secure_boot), and whether it C(refuses_unsigned) modules.
          type: dict
        fabric:
          description: The number of C(nvswitches), C(manager_version) and C(manager_running).
          type: dict
        toolkit:
          description: C(source), C(version), the path C(runtime_binary), and NVIDIA's C(cdi_specs).
          type: dict
        runtime:
          description:
            - The kubelet's runtime, with its C(name) (V(containerd), V(docker) or V(crio)), C(version), C(socket),
              C(unit), C(config_path) and C(config_version), and the tool that it is C(managed_by).
            - From its own reading of its config, C(handlers), the C(default) one, those with C(systemd_cgroup), and
              C(cdi); or else the C(error).
          type: dict
        platform:
          description: V(standard), V(rke2), V(k3s), V(microk8s) or V(k0s).
          type: str
        os:
          description: The OS, as in the tags of NVIDIA's driver images.
          type: str
          sample: ubuntu24.04
        exporters:
          description:
            - What competes with the operator outside the cluster. Each has a C(name), a C(kind) (V(unit),
              V(container), V(static pod), V(pod) or V(process)), the C(program) that it runs, and whether it
              C(holds_port) 9400.
            - C(others) would stop with it, and C(doubts) say why it may be something else. Either keeps it from
              being removed.
          type: list
          elements: dict
        manifests:
          description: On a server of RKE2 or k3s, the kinds in each file that it applies.
          type: dict
findings:
  description: What the facts show to be wrong.
  returned: always
  type: list
  elements: dict
"""

from dataclasses import asdict
from pathlib import Path

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._findings import result
from ..module_utils._host.facts import gather
from ..module_utils._host.faults import faults, self_tested

ARGUMENTS: Params = {
    "root": {"type": "path", "default": "/"},
    "nvidia_smi": {"type": "path"},
    "self_test": {"type": "bool", "default": False},
}


def run(call: Call) -> Params:
    root = Path(call.params["root"]).absolute()
    facts = gather(root, call.params["nvidia_smi"])
    findings = faults(facts)
    if call.params["self_test"] and not call.check_mode:
        from ..module_utils._host import cuda

        cuda.self_test(root, facts.container_gpus, facts.driver)
        findings += self_tested(facts.container_gpus, cuda.PASSED, cuda.NOT_RUN)
    return {**result(findings), "failed": False, "ansible_facts": {"nvidia": asdict(facts)}}


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
