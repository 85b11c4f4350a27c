---
- name: Undo our changes to the runtime
  when: gpu_ssh | default(true) | bool
  block:
    - name: Take the NVIDIA runtime out, if we added it
      gpuops.bringup.container_toolkit_config:
        state: absent
        allow_disruption: "{{ gpu_runtime_allow_disruption }}"
      become: true
      register: __gpu_step  # noqa: var-naming[no-role-prefix]

    - name: Take our proxy away from the runtime
      gpuops.bringup.container_runtime_proxy:
        state: absent
        allow_disruption: "{{ gpu_runtime_allow_disruption }}"
      become: true
      register: __gpu_step  # noqa: var-naming[no-role-prefix]
  rescue:
    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: __gpu_step
        own: true
      when: __gpu_step is failed  # With any_errors_fatal, the other hosts come here too.
      register: gpu_result  # noqa: var-naming[no-role-prefix]
