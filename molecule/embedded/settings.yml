---
lab_nodes: [{name: gpu-1, driver: true, toolkit: true}, {name: server-2, gpus: 0}]
