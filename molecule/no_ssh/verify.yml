---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Each playbook passes, changes nothing, and says what it skipped
      ansible.builtin.command:
        argv: "{{ run + ['gpuops.bringup.' ~ item] }}"
      loop: [site, verify, diagnose]
      register: again
      changed_when: false
      failed_when: again.rc != 0 or again.stdout is search('changed=[1-9]') or '(host-checks-skipped)' not in again.stdout

    - name: An empty inventory is refused
      ansible.builtin.command: ansible-playbook --inventory=localhost, gpuops.bringup.site
      register: empty
      changed_when: false
      failed_when: empty.rc == 0 or 'no-hosts-matched' not in empty.stderr
