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
    allow_disruption: "{{ gpu_operator_allow_disruption }}"
    wait_timeout: "{{ gpu_operator_wait_timeout }}"
    kubeconfig: "{{ gpu_operator_kubeconfig }}"
    context: "{{ gpu_operator_context }}"
  delegate_to: "{{ gpu_operator_cluster_host }}"
  run_once: true
  register: __gpu_operator_removal
  failed_when: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', gpu_operator_cluster_host) }}"

- name: Stop if it is still there
  gpuops.bringup.gpu_verdict:
    of: __gpu_operator_removal
  register: gpu_result  # noqa: var-naming[no-role-prefix]
