---
- name: Run vectoradd on every GPU
  gpuops.bringup.gpu_verify_pod:
    hosts: "{{ query('gpuops.bringup.play_hosts', facts=__gpu_verify_planned) }}"
    mirror: "{{ gpu_verify_mirror }}"
    namespace: "{{ gpu_verify_namespace }}"
    api_was_up: "{{ __gpu_verify_planned }}"
  delegate_to: "{{ gpu_verify_cluster_host }}"
  run_once: true
  register: __gpu_proof  # noqa: var-naming[no-role-prefix]
  failed_when: false
  vars:
    __gpu_verify_planned: "{{ gpu_plan.started | default(0) == __gpu_host.run.started }}"

- name: Look for the series of the nodes that passed in Prometheus
  gpuops.bringup.gpu_metrics_info:
    nodes: "{{ __gpu_proof.nodes | default([]) | selectattr('status', 'in', ['passed', 'busy']) | map(attribute='name') | intersect(__gpu_proof.for_metrics) }}"
    prometheus: "{{ gpu_verify_prometheus }}"
    timeout: "{{ gpu_verify_metrics_timeout }}"
    api_was_up: true
  delegate_to: "{{ gpu_verify_cluster_host }}"
  run_once: true
  when: __gpu_proof.for_metrics | default([]) is truthy
  register: __gpu_metrics  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Judge each host
  block:
    - name: Fail the hosts that did not pass
      gpuops.bringup.gpu_verdict:
        of: __gpu_proof
        metrics: __gpu_metrics
      register: gpu_result  # noqa: var-naming[no-role-prefix]
  rescue:  # Unlike a `when`, this costs the other hosts no time.
    - name: Where vectoradd failed, try CUDA on the host itself
      gpuops.bringup.nvidia_driver_facts:
        self_test: true
      become: true
      when: inventory_hostname in __gpu_proof.suspects | default([])
      register: __gpu_step  # noqa: var-naming[no-role-prefix]
      failed_when: false
      ignore_unreachable: true

    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: __gpu_proof
        also: __gpu_step
        metrics: __gpu_metrics
      register: gpu_result  # noqa: var-naming[no-role-prefix]
