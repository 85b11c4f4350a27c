---
- name: Look again on the hosts
  gpuops.bringup.gpu_host_conflicts:
    names: "{{ gpu_plan.conflicts.hosts[inventory_hostname].names }}"
    manifests: "{{ gpu_plan.conflicts.hosts[inventory_hostname].manifests }}"
    expect_gone: true
  become: true
  when: inventory_hostname in gpu_plan.conflicts.hosts
  register: __gpu_conflicts_host
  ignore_unreachable: true
  failed_when: false

- name: Fail the hosts where it is back
  gpuops.bringup.gpu_verdict:
    of: __gpu_conflicts_host
    own: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]

- name: Look again in the cluster
  gpuops.bringup.gpu_conflicts:
    hosts: "{{ query('gpuops.bringup.play_hosts', facts=false) }}"
    expect_gone: "{{ __gpu_conflicts_cluster.removed }}"
    api_was_up: true
    kubeconfig: "{{ gpu_conflicts_kubeconfig }}"
    context: "{{ gpu_conflicts_context }}"
  delegate_to: "{{ gpu_conflicts_cluster_host }}"
  run_once: true
  register: __gpu_conflicts_recheck
  failed_when: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', gpu_conflicts_cluster_host) }}"

- name: Fail if it is back
  gpuops.bringup.gpu_verdict:
    of: __gpu_conflicts_recheck
  register: gpu_result  # noqa: var-naming[no-role-prefix]
