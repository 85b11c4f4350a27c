---
- name: Prepare
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Give Docker a setting of the site's
      ansible.builtin.copy:
        content: '{"labels": ["team=ml"]}'
        dest: /etc/docker/daemon.json
        mode: "0640"

    - name: Start an exporter, and other work
      ansible.builtin.command: docker run --detach --network=host --restart=always {{ item }}
      loop:
        - --name=metrics nvcr.io/nvidia/k8s/dcgm-exporter:3.3.5-3.4.0-ubuntu22.04
        - --name=work registry.example.com/pause:3.10
      changed_when: true
