---
- name: Note who each host is
  ansible.builtin.import_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: identify

- name: Remove the operator
  gpuops.bringup.gpu_operator_release:
    state: absent
    hosts: "{{ query('gpuops.bringup.play_hosts', facts=false) }}"
    namespace: "{{ gpu_operator_namespace }}"
    remove_adopted: "{{ gpu_operator_remove_adopted }}"
    wait_timeout: "{{ gpu_operator_wait_timeout }}"
  delegate_to: "{{ gpu_operator_cluster_host }}"
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Stop if it is still there
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
  register: gpu_result  # noqa: var-naming[no-role-prefix]
