---
- name: Note who each host is
  ansible.builtin.import_tasks: identify.yml

- name: Look at each host
  block:
    - name: Gather GPU facts
      gpuops.bringup.nvidia_driver_facts:
      become: true
      when: __gpu_host.ssh
      register: __gpu_preflight_facts
      ignore_unreachable: true  # The plan fails such a host, so that the report runs even if no host is left.
  rescue:
    - name: Fail the host
      gpuops.bringup.gpu_verdict:
        of: ansible_failed_result
        own: true
      register: gpu_result  # noqa: var-naming[no-role-prefix]
