---
# It connects to no GPU host. They are in the play for their variables, such as gpu_kubeconfig.
- name: Export the values of a working cluster
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), otherwise='localhost') }}"
  gather_facts: false
  tasks:
    - name: Export the values
      ansible.builtin.import_role:
        name: gpuops.bringup.gpu_operator
        tasks_from: export
