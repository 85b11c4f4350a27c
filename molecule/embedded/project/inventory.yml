---
gpu_nodes:
  vars:
    ansible_become: true
    gpu_cluster_host: server-2
    gpu_kubeconfig: /etc/rancher/rke2/rke2.yaml
    gpu_operator_chart: /opt/chart
cpu_nodes:
  hosts:
    server-2:
      ansible_become: true
      ansible_python_interpreter: /opt/tools/bin/python
    server-2-without-become:
      ansible_host: 192.0.2.12
      ansible_python_interpreter: /opt/tools/bin/python
