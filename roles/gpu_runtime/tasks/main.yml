---
- name: Make a plan, if there is none
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    apply:
      tags: [always]
  when: ansible_play_batch is not subset(gpu_plan.hosts | default({}))
  vars:
    gpu_preflight_allow_disruption: "{{ gpu_runtime_allow_disruption }}"
    gpu_preflight_proxy: "{{ gpu_runtime_proxy }}"

- name: See to the NVIDIA runtime
  ansible.builtin.include_tasks:
    file: handler.yml
    apply:
      tags: [always]
  when: inventory_hostname in gpu_plan.runtime and gpu_plan.runtime[inventory_hostname].pending

- name: See to the runtime's proxy
  ansible.builtin.include_tasks:
    file: proxy.yml
    apply:
      tags: [always]
  when: gpu_runtime_set_proxy | bool and inventory_hostname in gpu_plan.runtime_proxy.hosts
