---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start a cluster of the scenario's nodes
      ansible.builtin.command:
        argv: [python, -m, tests.lab, up, "{{ lab_nodes | to_json }}"]
      changed_when: true
