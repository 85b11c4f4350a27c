---
- name: Add the NVIDIA runtime
  gpuops.bringup.container_toolkit_config:
    runtime: "{{ gpu_plan.runtime[inventory_hostname].runtime }}"
    runtime_binary: "{{ gpu_plan.runtime[inventory_hostname].runtime_binary }}"
    set_as_default: "{{ gpu_plan.runtime[inventory_hostname].set_as_default }}"
    allow_disruption: "{{ gpu_runtime_allow_disruption }}"
  become: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false
  ignore_unreachable: true

- name: Fail the hosts that did not get it
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
    own: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]
