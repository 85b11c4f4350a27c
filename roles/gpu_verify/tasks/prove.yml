---
- name: Run vectoradd on every GPU
  gpuops.bringup.gpu_verify_pod:
    hosts: "{{ query('gpuops.bringup.play_hosts', facts=gpu_plan is defined) }}"
    image: "{{ gpu_verify_image }}"
    command: "{{ gpu_verify_command }}"
    test: "{{ gpu_verify_test }}"
    every_slice: "{{ gpu_verify_every_slice }}"
    uncordon: "{{ gpu_verify_uncordon }}"
    image_pull_secrets: "{{ gpu_verify_image_pull_secrets }}"
    mirror: "{{ gpu_verify_mirror }}"
    namespace: "{{ gpu_verify_namespace }}"
    timeout: "{{ gpu_verify_timeout }}"
    api_was_up: "{{ gpu_plan is defined }}"
    kubeconfig: "{{ gpu_verify_kubeconfig }}"
    context: "{{ gpu_verify_context }}"
  delegate_to: "{{ gpu_verify_cluster_host }}"
  run_once: true
  register: __gpu_verify_proof
  failed_when: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', gpu_verify_cluster_host) }}"

- name: Look for the series of the nodes that passed in Prometheus
  gpuops.bringup.gpu_metrics_info:
    nodes: "{{ __gpu_verify_proof.nodes | default([]) | selectattr('status', 'in', ['passed', 'busy']) | map(attribute='name') }}"
    prometheus: "{{ gpu_verify_prometheus }}"
    timeout: "{{ gpu_verify_metrics_timeout }}"
    api_was_up: true
    kubeconfig: "{{ gpu_verify_kubeconfig }}"
    context: "{{ gpu_verify_context }}"
  delegate_to: "{{ gpu_verify_cluster_host }}"
  run_once: true
  when: gpu_verify_metrics | bool
  register: __gpu_verify_metrics
  failed_when: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', gpu_verify_cluster_host) }}"

- name: Judge each host
  block:
    - name: Fail the hosts that did not pass
      gpuops.bringup.gpu_verdict:
        of: __gpu_verify_proof
        metrics: __gpu_verify_metrics
      register: gpu_result  # noqa: var-naming[no-role-prefix]
  rescue:  # Unlike a `when`, this costs the other hosts no time.
    - name: Where vectoradd failed, try CUDA on the host itself
      gpuops.bringup.nvidia_driver_facts:
        self_test: true
      become: true
      when: inventory_hostname in __gpu_verify_proof.suspects | default([])
      register: __gpu_verify_self_test
      failed_when: false
      ignore_unreachable: true

    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: __gpu_verify_proof
        also: __gpu_verify_self_test
        metrics: __gpu_verify_metrics
      register: gpu_result  # noqa: var-naming[no-role-prefix]
