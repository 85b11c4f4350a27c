---
- name: Check the variables
  gpuops.bringup.gpu_settings:
  run_once: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]

- name: Note who each host is
  ansible.builtin.set_fact:
    __gpu_host:
      node_name: "{{ gpu_node_name | default(none) }}"
      address: "{{ ansible_host | default(inventory_hostname) }}"
      ssh: "{{ gpu_ssh | default(true) | bool }}"
      expect: "{{ gpu_expect | default(none, true) }}"
      settings:  # One play serves one cluster, so these must be the same on all hosts.
        gpu_kubeconfig: "{{ gpu_kubeconfig | default('') }}"
        gpu_context: "{{ gpu_context | default('') }}"
        gpu_cluster_host: "{{ gpu_cluster_host | default('localhost') }}"
        gpu_operator_chart: "{{ gpu_operator_chart | default('') }}"
        gpu_operator_version: "{{ gpu_operator_version | default('') }}"
        gpu_operator_values_files: "{{ gpu_operator_values_files | default([]) }}"
        gpu_operator_values: "{{ gpu_operator_values | default({}) | to_json(sort_keys=true) | hash('sha256') }}"
