---
- name: Make a plan, if there is none
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    apply:
      tags: [always]
  when: gpu_plan is not defined
  vars:
    gpu_preflight_allow_disruption: "{{ gpu_runtime_allow_disruption }}"

- name: Configure the runtime
  block:
    - name: Add the NVIDIA runtime to containerd
      gpuops.bringup.container_toolkit_config:
        runtime_binary: "{{ gpu_plan.runtime[inventory_hostname].runtime_binary }}"
        set_as_default: "{{ gpu_plan.runtime[inventory_hostname].set_as_default }}"
        allow_disruption: "{{ gpu_runtime_allow_disruption }}"
      become: true
      when: inventory_hostname in gpu_plan.runtime
  rescue:
    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: ansible_failed_result
        own: true
      register: gpu_result  # noqa: var-naming[no-role-prefix]
