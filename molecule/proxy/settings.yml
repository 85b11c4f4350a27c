---
lab_nodes: [{name: gpu-1, images: false}, {name: gpu-2, images: false}]
gpu_proxy:
  https: http://odd:p@ss%w$rd@192.0.2.2:3130
  ca_file: /run/lab/cluster/proxy-ca.crt
