---
- name: Label two nodes, and shut the door on all
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Label the node
      ansible.builtin.command: kubectl label node {{ inventory_hostname }} pool=gpu
      when: inventory_hostname != 'gpu-3'
      delegate_to: localhost
      changed_when: true

    - name: Let nobody log in
      ansible.builtin.copy:
        dest: /etc/ssh/authorized_keys
        content: ""
        mode: "0644"
      become: true

    - name: Close the connection
      ansible.builtin.meta: reset_connection
