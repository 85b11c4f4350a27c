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
    allow_disruption: "{{ gpu_preflight_allow_disruption }}"
    keep: "{{ gpu_conflicts_keep | default([]) }}"
    verify_image: "{{ gpu_verify_image | default('') }}"
    verify_namespace: "{{ gpu_verify_namespace | default('') }}"
  delegate_to: "{{ gpu_preflight_cluster_host }}"
  run_once: true
  register: gpu_plan  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Fail the hosts that cannot be brought up
  gpuops.bringup.gpu_verdict:
    of: gpu_plan
  register: gpu_result  # noqa: var-naming[no-role-prefix]
