---
- name: Note who each host is, if no plan has
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: unless_planned
    apply:
      tags: [always]
  vars:
    __gpu_otherwise: identify.yml  # noqa: var-naming[no-role-prefix]
    gpu_preflight_kubeconfig: "{{ gpu_verify_kubeconfig }}"
    gpu_preflight_context: "{{ gpu_verify_context }}"
    gpu_preflight_cluster_host: "{{ gpu_verify_cluster_host }}"

- name: Prove the GPUs
  ansible.builtin.import_tasks: prove.yml
