---
- name: Verify what OLM installed
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run site, by a selector and then over SSH
      ansible.builtin.command:
        argv: "{{ item + ['gpuops.bringup.site'] }}"
      loop:
        - "{{ run }}"
        - "{{ run | map('replace', 'nodes.yml', '/run/lab/inventory') }}"
      register: site
      changed_when: true
      failed_when: >-
        'Nodes: 1 passed.' not in site.stdout or '(proxy-disagrees)' not in site.stdout
