---
- name: Become OpenShift
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Add its kinds and objects
      ansible.builtin.command: python -m tests.lab.standins.openshift cluster
      changed_when: true

    - name: With no operator, site says that OLM installs it
      ansible.builtin.command:
        argv: "{{ run + ['gpuops.bringup.site'] }}"
      register: bare
      changed_when: false
      failed_when: bare.rc != 2 or '(operator-needs-olm)' not in bare.stdout or bare.stdout is search('changed=[1-9]')

    - name: Install it as OLM would
      ansible.builtin.command: python -m tests.lab.standins.openshift operator
      changed_when: true
