---
- name: Show how each node fared
  gpuops.bringup.gpu_report:
  run_once: true
