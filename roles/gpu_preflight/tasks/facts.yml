---
- name: Note who each host is
  ansible.builtin.import_tasks: identify.yml

- name: Look at each host
  block:
    - name: Gather GPU facts
      gpuops.bringup.nvidia_driver_facts:
      become: true
      when: __gpu_host.entry.ssh
      register: __gpu_facts  # noqa: var-naming[no-role-prefix]
      ignore_unreachable: true  # The plan fails such a host, so that the report runs even if no host is left.
  rescue:
    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: __gpu_facts
        own: true
      when: __gpu_facts is failed  # With any_errors_fatal, the other hosts come here too.
      register: gpu_result  # noqa: var-naming[no-role-prefix]
