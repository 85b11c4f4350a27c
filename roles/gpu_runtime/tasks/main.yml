---
- name: Make a plan, if there is none
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    apply:
      tags: [always]
  when: gpu_plan is not defined
  vars:
    gpu_preflight_allow_disruption: "{{ gpu_runtime_allow_disruption }}"
    gpu_preflight_proxy: "{{ gpu_runtime_proxy }}"

- name: Configure the runtime
  block:
    - name: Add the NVIDIA runtime
      gpuops.bringup.container_toolkit_config:
        runtime: "{{ gpu_plan.runtime[inventory_hostname].runtime }}"
        runtime_binary: "{{ gpu_plan.runtime[inventory_hostname].runtime_binary }}"
        set_as_default: "{{ gpu_plan.runtime[inventory_hostname].set_as_default }}"
        allow_disruption: "{{ gpu_runtime_allow_disruption }}"
      become: true
      when: inventory_hostname in gpu_plan.runtime and gpu_plan.runtime[inventory_hostname].pending

    - name: See to the runtime's proxy
      ansible.builtin.include_tasks:
        file: proxy.yml
        apply:
          tags: [always]
      when: gpu_runtime_set_proxy | bool and inventory_hostname in gpu_plan.runtime_proxy.hosts
  rescue:
    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: ansible_failed_result
        own: true
      register: gpu_result  # noqa: var-naming[no-role-prefix]
