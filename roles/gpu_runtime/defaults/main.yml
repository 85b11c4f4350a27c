---
gpu_runtime_allow_disruption: "{{ gpu_allow_disruption | default(false) }}"
gpu_runtime_proxy: "{{ gpu_proxy | default({}) }}"
gpu_runtime_set_proxy: true
