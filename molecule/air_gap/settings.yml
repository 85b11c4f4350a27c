---
lab_nodes: [{name: gpu-1, images: false}, {name: gpu-2, images: false}]
gpu_operator_chart: oci://192.0.2.1:5000/charts/gpu-operator
gpu_mirror:
  registry: 192.0.2.1:5000/gpu
  username: puller
  password: m1rror-word
  package_files: [/run/lab/cluster/packages.list]
gpu_proxy:
  ca_file: /run/lab/cluster/ca.crt
