---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Install an exporter by hand
      ansible.builtin.command:
        argv: [helm, install, dcgm, "{{ playbook_dir }}/../../tests/lab/exporter-chart", --wait]
      changed_when: true
