---
- name: Make a plan, if there is none
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: unless_planned
    apply:
      tags: [always]
  vars:
    gpu_preflight_kubeconfig: "{{ gpu_operator_kubeconfig }}"
    gpu_preflight_context: "{{ gpu_operator_context }}"
    gpu_preflight_cluster_host: "{{ gpu_operator_cluster_host }}"
    gpu_preflight_allow_disruption: "{{ gpu_operator_allow_disruption }}"
    gpu_preflight_proxy: "{{ gpu_operator_proxy }}"
    gpu_preflight_mirror: "{{ gpu_operator_mirror }}"

- name: Install the operator
  ansible.builtin.import_tasks: install.yml
