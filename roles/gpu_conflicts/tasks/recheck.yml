---
- name: Look again on the hosts
  gpuops.bringup.gpu_host_conflicts:
    names: "{{ gpu_plan.conflicts.hosts[inventory_hostname].names }}"
    manifests: "{{ gpu_plan.conflicts.hosts[inventory_hostname].manifests }}"
    expect_gone: true
  become: true
  when: inventory_hostname in gpu_plan.conflicts.hosts
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  ignore_unreachable: true
  failed_when: false

- name: Fail the hosts where it is back
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
    own: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]

- name: Look again in the cluster
  gpuops.bringup.gpu_conflicts:
    hosts: "{{ query('gpuops.bringup.play_hosts', facts=false) }}"
    expect_gone: "{{ __gpu_removal.removed }}"
    api_was_up: true
  delegate_to: "{{ gpu_conflicts_cluster_host }}"
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Fail if it is back
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
  register: gpu_result  # noqa: var-naming[no-role-prefix]
