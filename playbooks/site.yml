---
- name: Bring GPU nodes up
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true)) }}"
  gather_facts: false
  tasks:
    - name: Bring GPU nodes up
      block:
        - name: Look and plan
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_preflight
          tags: [gpu_preflight]

        - name: Configure the runtime
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_runtime
          tags: [gpu_runtime]

        - name: Remove conflicting exporters
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_conflicts
          tags: [gpu_conflicts]

        - name: Install the operator
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_operator
          tags: [gpu_operator]

        - name: Prove the GPUs
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_verify
          tags: [gpu_verify]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
          tags: [always]
