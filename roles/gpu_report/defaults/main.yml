---
gpu_report_dir: ""
