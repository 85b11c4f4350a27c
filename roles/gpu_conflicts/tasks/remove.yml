---
- name: Save and remove exporters in the cluster
  gpuops.bringup.gpu_conflicts:
    nodes: "{{ ansible_play_batch | map('extract', gpu_plan.hosts) }}"
    scope: "{{ gpu_plan.scope }}"
    namespace: "{{ gpu_plan.release.namespace }}"
    operator_exporter: "{{ gpu_plan.operator_exporter }}"
    allow_disruption: "{{ gpu_conflicts_allow_disruption }}"
    kubeconfig: "{{ gpu_conflicts_kubeconfig }}"
    context: "{{ gpu_conflicts_context }}"
  delegate_to: "{{ gpu_conflicts_cluster_host }}"
  run_once: true
  register: __gpu_conflicts_cluster
  failed_when: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', gpu_conflicts_cluster_host) }}"

- name: Stop if an exporter could not be removed
  gpuops.bringup.gpu_verdict:
    of: __gpu_conflicts_cluster
  register: gpu_result  # noqa: var-naming[no-role-prefix]

- name: Save and stop exporters on the hosts
  gpuops.bringup.gpu_host_conflicts:
    units: "{{ gpu_plan.exporter_units[inventory_hostname] }}"
  become: true
  when: inventory_hostname in gpu_plan.exporter_units
  register: __gpu_conflicts_host
  failed_when: false

- name: Fail the hosts whose exporter still runs
  gpuops.bringup.gpu_verdict:
    of: __gpu_conflicts_host
    own: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]
