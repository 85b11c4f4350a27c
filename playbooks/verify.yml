---
# The first task checks the variables of all roles, so each need not check its own.
- name: Verify GPU nodes
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true), reports=true) }}"
  gather_facts: false
  tasks:
    - name: Verify GPU nodes
      block:
        - name: Note who each host is
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_preflight
            tasks_from: identify
            rolespec_validate: false
          tags: [gpu_verify]

        - name: Prove the GPUs
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_verify
            tasks_from: prove
            rolespec_validate: false
          tags: [gpu_verify]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
            rolespec_validate: false
          tags: [gpu_verify]
