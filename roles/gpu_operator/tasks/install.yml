---
- name: Install the operator, and wait for each node
  gpuops.bringup.gpu_operator_release:
    nodes: "{{ query('gpuops.bringup.play_hosts', facts=false) | selectattr('active') | map(attribute='name') | map('extract', gpu_plan.hosts) }}"
    scope: "{{ gpu_plan.scope }}"
    derived_values: "{{ gpu_plan.derived_values }}"
    chart: "{{ gpu_operator_chart }}"
    version: "{{ gpu_operator_version }}"
    namespace: "{{ gpu_operator_namespace }}"
    release_values: "{{ gpu_operator_values }}"
    values_files: "{{ gpu_operator_values_files }}"
    proxy: "{{ gpu_operator_proxy }}"
    mirror: "{{ gpu_operator_mirror }}"
    allow_disruption: "{{ gpu_operator_allow_disruption }}"
    wait_timeout: "{{ gpu_operator_wait_timeout }}"
    api_was_up: true
  delegate_to: "{{ gpu_operator_cluster_host }}"
  run_once: true
  when: gpu_plan.release is defined  # On OpenShift there is none.
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Fail the hosts that did not become ready
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
    replaces_exporter: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]
