---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Restart RKE2, which writes containerd's config anew
      ansible.builtin.systemd_service:
        name: rke2-server
        state: restarted
      become: true

    - name: Look at the host
      gpuops.bringup.nvidia_driver_facts:
      become: true

    - name: The runtime outlasts that, the App is gone, and memory is unknown rather than zero
      ansible.builtin.assert:
        that:
          - ansible_facts.nvidia.platform == 'rke2'
          - ansible_facts.nvidia.runtime.default == 'nvidia'
          - ansible_facts.nvidia.gpus | map(attribute='memory_mib') == [none, none]
          - not policy.driver.enabled and not policy.toolkit.enabled
          - daemonsets | select('search', 'dcgm') == ['nvidia-dcgm-exporter']
