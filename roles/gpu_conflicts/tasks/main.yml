---
- name: Make a plan, if there is none
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: unless_planned
    apply:
      tags: [always]
  vars:
    gpu_preflight_kubeconfig: "{{ gpu_conflicts_kubeconfig }}"
    gpu_preflight_context: "{{ gpu_conflicts_context }}"
    gpu_preflight_cluster_host: "{{ gpu_conflicts_cluster_host }}"
    gpu_preflight_allow_disruption: "{{ gpu_conflicts_allow_disruption }}"

- name: Remove what competes with the operator
  ansible.builtin.include_tasks:
    file: remove.yml
    apply:
      tags: [always]
  when: gpu_plan.conflicts.changes is truthy
