---
- name: Show how each node fared
  gpuops.bringup.gpu_report:
    dir: "{{ gpu_report_dir }}"
  run_once: true
