---
- name: Note who each host is
  ansible.builtin.import_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: identify

- name: Work out the values
  gpuops.bringup.gpu_operator_export_info:
    policy_file: "{{ gpu_operator_export_policy_file }}"
    chart: "{{ gpu_operator_chart }}"
    version: "{{ gpu_operator_version }}"
    namespace: "{{ gpu_operator_namespace }}"
    proxy: "{{ gpu_operator_proxy }}"
    mirror: "{{ gpu_operator_mirror }}"
  delegate_to: "{{ gpu_operator_cluster_host }}"
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Say what is left out, or why there are no values
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
  register: gpu_result  # noqa: var-naming[no-role-prefix]

- name: Write {{ gpu_operator_export_file }}
  ansible.builtin.copy:
    content: "{{ __gpu_step.content }}"
    dest: "{{ gpu_operator_export_file | expanduser | realpath }}"
    mode: "0644"
    backup: true
  diff: false  # It would show the old file, into which its owner may have put secrets.
  delegate_to: localhost
  run_once: true
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
