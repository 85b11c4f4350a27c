---
# The first task checks the variables of all roles, so each need not check its own.
- name: Check GPU nodes, and change nothing
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true), reports=true) }}"
  gather_facts: false
  tasks:
    - name: Check GPU nodes, and change nothing
      block:
        - name: Look and plan
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_preflight
            rolespec_validate: false
          tags: [gpu_preflight]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
            rolespec_validate: false
          tags: [gpu_preflight]
