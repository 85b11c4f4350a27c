---
lab_nodes: [{name: gpu-1, model: GB10, driver: true, toolkit: true, rke2: server}]
gpu_operator_chart: /run/lab/cluster/chart
lab_revisions: 2
gpu_operator_values: {dcgmExporter: {hostNetwork: true}}
