---
# The first task checks the variables of all roles, so each need not check its own.
- name: Upgrade the GPU driver
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true), reports=true) }}"
  gather_facts: false
  tasks:
    - name: Upgrade the GPU driver
      block:
        - name: Upgrade and prove each node
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_operator
            tasks_from: upgrade_driver
            rolespec_validate: false
          tags: [gpu_operator]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
            rolespec_validate: false
          tags: [gpu_operator]
