---
- name: Give Docker the NVIDIA runtime
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Make it the default
      gpuops.bringup.container_toolkit_config:
        runtime: docker
        set_as_default: true
      become: true

- name: Bring the node up
  ansible.builtin.import_playbook: ../../site.yml
