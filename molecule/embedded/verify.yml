---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Read the note of the team's last play
      ansible.builtin.slurp:
        src: /etc/gpus-proved
      register: note

    - name: The import's variables arrived, its result was enough, and it came from the archive
      ansible.builtin.assert:
        that:
          - policy.mig.strategy == 'mixed'
          - note.content | b64decode == '2 on driver 580.178.04'
          - lookup('ansible.builtin.config', 'COLLECTIONS_PATHS') == ['/run/lab/project/collections']

- name: The play's become also reaches the cluster host
  hosts: gpu_nodes
  gather_facts: false
  become: true
  vars:
    gpu_cluster_host: server-2-without-become
  roles: [gpuops.bringup.gpu_verify]
