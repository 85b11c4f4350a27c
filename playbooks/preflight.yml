---
- name: Check GPU nodes, and change nothing
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true)) }}"
  gather_facts: false
  tasks:
    - name: Check GPU nodes, and change nothing
      block:
        - name: Look and plan
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_preflight
          tags: [gpu_preflight]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
          tags: [always]
