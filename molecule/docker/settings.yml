---
lab_nodes: [{name: gpu-1, driver: true, toolkit: true, docker: true}]
gpu_operator_chart: /run/lab/cluster/chart
