---
- name: Remove what the bring-up added
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true)) }}"
  gather_facts: false
  tasks:
    - name: Remove the operator
      ansible.builtin.import_role:
        name: gpuops.bringup.gpu_operator
        tasks_from: uninstall
      tags: [gpu_operator]

    - name: Undo the changes to the runtime
      ansible.builtin.import_role:
        name: gpuops.bringup.gpu_runtime
        tasks_from: uninstall
      tags: [gpu_runtime]
