---
- name: Verify GPU nodes
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true)) }}"
  gather_facts: false
  tasks:
    - name: Verify GPU nodes
      block:
        - name: Prove the GPUs
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_verify
          tags: [gpu_verify]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
          tags: [always]
