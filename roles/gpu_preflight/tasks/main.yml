---
- name: Look at each host
  ansible.builtin.import_tasks: facts.yml

- name: Look at the cluster, and plan
  gpuops.bringup.gpu_plan_info:
    hosts: "{{ query('gpuops.bringup.play_hosts') }}"
    chart: "{{ gpu_preflight_chart }}"
    version: "{{ gpu_preflight_version }}"
    namespace: "{{ gpu_preflight_namespace }}"
    release_values: "{{ gpu_preflight_values }}"
    values_files: "{{ gpu_preflight_values_files }}"
    proxy: "{{ gpu_preflight_proxy }}"
    mirror: "{{ gpu_preflight_mirror }}"
    driver_version: "{{ gpu_operator_driver_version | default('') }}"
    verify_namespace: "{{ gpu_verify_namespace | default('') }}"
  delegate_to: "{{ gpu_preflight_cluster_host }}"
  run_once: true
  register: gpu_plan  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Note hardware faults on their Nodes, if this run is to change the cluster
  gpuops.bringup.gpu_node_failures:
    to_remember: "{{ gpu_plan.to_remember }}"
    api_was_up: true
  delegate_to: "{{ gpu_preflight_cluster_host }}"
  run_once: true
  when: __gpu_may_change | default(false) and gpu_plan.to_remember | default({}) is truthy

- name: Fail the hosts that cannot be brought up
  gpuops.bringup.gpu_verdict:
    of: gpu_plan
  register: gpu_result  # noqa: var-naming[no-role-prefix]
