---
# Only the facts of preflight: a node that a bad driver has broken must still be able to go back.
- name: Look at each host
  ansible.builtin.import_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: facts

- name: Upgrade the driver, a canary first
  gpuops.bringup.gpu_driver_upgrade:
    hosts: "{{ query('gpuops.bringup.play_hosts') }}"
    driver_version: "{{ gpu_operator_driver_version }}"
    batch: "{{ gpu_operator_driver_batch }}"
    max_failures: "{{ gpu_operator_driver_max_failures }}"
    chart: "{{ gpu_operator_chart }}"
    version: "{{ gpu_operator_version }}"
    namespace: "{{ gpu_operator_namespace }}"
    release_values: "{{ gpu_operator_values }}"
    values_files: "{{ gpu_operator_values_files }}"
    proxy: "{{ gpu_operator_proxy }}"
    mirror: "{{ gpu_operator_mirror }}"
    wait_timeout: "{{ gpu_operator_wait_timeout }}"
    verify_namespace: "{{ gpu_verify_namespace | default('') }}"
  delegate_to: "{{ gpu_operator_cluster_host }}"
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Fail the hosts that did not pass
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
  register: gpu_result  # noqa: var-naming[no-role-prefix]
