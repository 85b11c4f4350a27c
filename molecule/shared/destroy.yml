---
- name: Stop the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop the cluster
      ansible.builtin.command: python -m tests.lab down
      changed_when: true
