---
gpu_runtime_allow_disruption: "{{ gpu_allow_disruption | default(false) }}"
