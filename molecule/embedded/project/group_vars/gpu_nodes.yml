---
gpu_cluster_host: server-2
gpu_kubeconfig: /etc/rancher/rke2/rke2.yaml
gpu_operator_chart: /opt/chart
