---
- name: Check the variables
  gpuops.bringup.gpu_settings:
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Start each host's run
  block:
    - name: Note who each host is
      gpuops.bringup.gpu_identity:
        checked: "{{ __gpu_step }}"
        entry:
          node_name: "{{ gpu_node_name | default(none) }}"
          address: "{{ ansible_host | default(inventory_hostname) }}"
          ssh: "{{ gpu_ssh | default(true) | bool }}"
          expect: "{{ gpu_expect | default(none, true) }}"
        settings:  # One play serves one cluster, so these must be the same on all hosts.
          gpu_cluster_host: "{{ gpu_preflight_cluster_host }}"
          gpu_operator_chart: "{{ gpu_preflight_chart }}"
          gpu_operator_version: "{{ gpu_preflight_version }}"
          gpu_operator_values_files: "{{ gpu_preflight_values_files }}"
          gpu_operator_values: "{{ gpu_preflight_values }}"
      register: __gpu_host  # noqa: var-naming[no-role-prefix]
  rescue:
    - name: Stop, since the variables are not valid
      gpuops.bringup.gpu_verdict:
        of: __gpu_host
      register: gpu_result  # noqa: var-naming[no-role-prefix]
