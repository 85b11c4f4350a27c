---
lab_nodes:
  - {name: gpu-1, driver: true, toolkit: true, exporter: true}
  - {name: gpu-2, driver: true, toolkit: true}
gpu_operator_chart: /run/lab/cluster/chart
gpu_operator_values:
  dcgmExporter:
    hostNetwork: true  # The operator's exporter then needs the port that gpu-1's old one holds.
