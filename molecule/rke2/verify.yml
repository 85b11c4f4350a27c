---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Ask Prometheus itself
      ansible.builtin.uri:
        url: http://192.0.2.9:9090/api/v1/query?query={{ '{__name__=~"DCGM.*", node="gpu-1"}' | urlencode }}
      delegate_to: localhost
      register: series

    - name: Ask as the role does
      gpuops.bringup.gpu_metrics_info:
      delegate_to: localhost
      register: metrics

    - name: Both GPUs have three series under the node's name, and none for memory, which is no finding
      ansible.builtin.assert:
        that:
          - series.json.data.result | length == 6
          - "'DCGM_FI_DEV_FB' not in series.json | to_json"
          - "metrics.nodes == [{'name': 'gpu-1', 'status': 'proved', 'gpus': 2}]"
          - metrics.findings == []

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
