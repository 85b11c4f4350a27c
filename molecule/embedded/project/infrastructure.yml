---
- name: Set every machine up
  hosts: gpu_nodes:server-2
  become: true
  gather_subset: [min]
  tasks:
    - name: Greet those who log in
      ansible.builtin.copy:
        dest: /etc/motd
        content: "{{ ansible_facts.hostname }} is managed by Ansible\n"
        mode: "0644"

- name: Bring GPU nodes up
  ansible.builtin.import_playbook: gpuops.bringup.site
  vars:
    gpu_operator_values: {mig: {strategy: mixed}}

- name: Go on with the nodes that passed
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Note what was proved
      ansible.builtin.copy:
        dest: /etc/gpus-proved
        content: "{{ gpu_result.proved }} on driver {{ gpu_result.driver }}"
        mode: "0644"
      when: gpu_result.status == 'passed'
