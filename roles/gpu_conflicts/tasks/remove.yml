---
- name: Mark the nodes whose device plugin will have to register again, in case this run is interrupted
  gpuops.bringup.gpu_conflicts:
    plugin_restarts: "{{ gpu_plan.conflicts.plugin_restarts }}"
    api_was_up: true
  delegate_to: "{{ gpu_conflicts_cluster_host }}"
  run_once: true
  when: (gpu_plan.conflicts.plugin_restarts and gpu_plan.conflicts.hosts) is truthy
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Stop if they could not be marked
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
  register: gpu_result  # noqa: var-naming[no-role-prefix]

# Hosts come first, since a manifest on a server would put its objects back.
- name: Save and stop what runs on the hosts
  gpuops.bringup.gpu_host_conflicts:
    names: "{{ gpu_plan.conflicts.hosts[inventory_hostname].names }}"
    manifests: "{{ gpu_plan.conflicts.hosts[inventory_hostname].manifests }}"
  become: true
  when: inventory_hostname in gpu_plan.conflicts.hosts
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  ignore_unreachable: true
  failed_when: false

- name: Fail the hosts where it still runs
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
    own: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]

- name: Save and remove what runs in the cluster
  gpuops.bringup.gpu_conflicts:
    hosts: "{{ query('gpuops.bringup.play_hosts') }}"
    namespace: "{{ gpu_plan.release.namespace }}"
    operator_values: "{{ gpu_plan.conflicts.operator_values }}"
    planned: "{{ gpu_plan.conflicts.cluster }}"
    rancher: "{{ gpu_conflicts_rancher }}"
    api_was_up: true
  delegate_to: "{{ gpu_conflicts_cluster_host }}"
  run_once: true
  register: __gpu_removal  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Stop if something could not be removed
  gpuops.bringup.gpu_verdict:
    of: __gpu_removal
  register: gpu_result  # noqa: var-naming[no-role-prefix]
