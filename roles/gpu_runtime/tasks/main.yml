---
- name: Make a plan, if there is none
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: unless_planned
    apply:
      tags: [always]
  vars:
    gpu_preflight_allow_disruption: "{{ gpu_runtime_allow_disruption }}"
    gpu_preflight_proxy: "{{ gpu_proxy | default(gpu_runtime_proxy) }}"

- name: Configure the runtime
  ansible.builtin.import_tasks: configure.yml
