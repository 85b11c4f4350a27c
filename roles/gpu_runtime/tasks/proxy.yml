---
- name: Give the runtime the proxy
  gpuops.bringup.container_runtime_proxy:
    runtime: "{{ gpu_plan.runtime_proxy.hosts[inventory_hostname].runtime }}"
    gpu_pods: "{{ gpu_plan.runtime_proxy.hosts[inventory_hostname].gpu_pods }}"
    proxy: "{{ gpu_runtime_proxy }}"
    also_direct: "{{ gpu_plan.runtime_proxy.also_direct }}"
    registries: "{{ gpu_plan.runtime_proxy.registries }}"
    ca: "{{ gpu_plan.runtime_proxy.hosts[inventory_hostname].ca | default(gpu_plan.runtime_proxy.ca) }}"
    allow_disruption: "{{ gpu_runtime_allow_disruption }}"
  become: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false
  ignore_unreachable: true

- name: Fail the hosts that did not get it
  gpuops.bringup.gpu_verdict:
    of: __gpu_step
    own: true
  register: gpu_result  # noqa: var-naming[no-role-prefix]
