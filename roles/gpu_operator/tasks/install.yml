---
- name: Install the operator, and wait for each node
  gpuops.bringup.gpu_operator_release:
    hosts: "{{ query('gpuops.bringup.play_hosts', facts=false) }}"
    derived_values: "{{ gpu_plan.derived_values }}"
    chart: "{{ gpu_operator_chart }}"
    version: "{{ gpu_operator_version }}"
    namespace: "{{ gpu_operator_namespace }}"
    release_values: "{{ gpu_operator_values }}"
    values_files: "{{ gpu_operator_values_files }}"
    proxy: "{{ gpu_operator_proxy }}"
    mirror: "{{ gpu_operator_mirror }}"
    wait_timeout: "{{ gpu_operator_wait_timeout }}"
    api_was_up: true
  delegate_to: "{{ gpu_operator_cluster_host }}"
  run_once: true
  when: gpu_plan.release is defined and not gpu_plan.release.in_earlier_batch  # On OpenShift there is no release.
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Fail the hosts that did not become ready
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
    replaces_exporter: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]
