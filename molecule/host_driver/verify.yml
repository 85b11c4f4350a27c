---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Look at the host
      gpuops.bringup.nvidia_driver_facts:
      become: true

    - name: Read containerd's config
      ansible.builtin.slurp:
        src: /etc/containerd/config.toml
      register: config

    - name: The hosts' own driver and toolkit are in use, and only the operator's exporter is left
      ansible.builtin.assert:
        that:
          - not policy.driver.enabled and not policy.toolkit.enabled and not policy.cdi.enabled
          - ansible_facts.nvidia.runtime.default == 'nvidia'
          - ansible_facts.nvidia.runtime.handlers.nvidia == '/usr/bin/nvidia-container-runtime'
          - "'# loaded by hand' in config.content | b64decode"
          - ansible_facts.nvidia.exporters == []
          - daemonsets | select('search', 'dcgm') == ['nvidia-dcgm-exporter']
