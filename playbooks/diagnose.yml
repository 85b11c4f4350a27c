---
# With no GPU hosts in the inventory, it goes by what the cluster knows.
- name: Name what is wrong with GPU nodes, and change nothing
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), otherwise='localhost') }}"
  gather_facts: false
  tasks:
    - name: Diagnose
      ansible.builtin.import_role:
        name: gpuops.bringup.gpu_preflight
        tasks_from: diagnose
