---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Ask Docker, and run vectoradd in it with no word about a runtime
      ansible.builtin.command: docker {{ item }}
      loop:
        - info
        - ps
        - events --since=1h --until=0s --filter=container=work --filter=event=die
        - run --rm --network=host nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
      become: true
      changed_when: false
      register: docker

    - name: The exporter is gone, the work never stopped, and containers get the GPU
      ansible.builtin.assert:
        that:
          - "'team=ml' in said[0]"
          - "'work' in said[1] and 'metrics' not in said[1]"
          - said[2] == ''
          - "'Test PASSED' in said[3]"
      vars:
        said: "{{ docker.results | map(attribute='stdout') }}"
