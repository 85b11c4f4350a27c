---
- name: Bring the nodes up
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run site
      ansible.builtin.command:
        argv: "{{ run + ['gpuops.bringup.site'] }}"
      register: first
      changed_when: true
      failed_when: >-
        'Nodes: 2 passed.' not in first.stdout or 'kept off these GPU nodes: gpu-3' not in first.stdout
