---
lab_nodes: [{name: gpu-1}, {name: gpu-2}]
gpu_proxy:
  http: http://192.0.2.2:3128
  no_proxy: [.example.org]
