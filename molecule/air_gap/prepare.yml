---
- name: Fill the mirror
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Ask which images these nodes need
      ansible.builtin.import_role:
        name: gpuops.bringup.gpu_preflight

    - name: Copy each of them
      ansible.builtin.command:
        argv: [python, -m, tests.lab, mirror, "{{ item.source }}", "{{ item.name }}"]
      loop: "{{ gpu_plan.images }}"
      delegate_to: localhost
      run_once: true
      changed_when: true
