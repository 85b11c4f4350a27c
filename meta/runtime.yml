---
requires_ansible: ">=2.19.0"
action_groups:
  cluster:
    - gpu_conflicts
    - gpu_diagnosis_info
    - gpu_driver_upgrade
    - gpu_metrics_info
    - gpu_operator_export_info
    - gpu_operator_release
    - gpu_plan_info
    - gpu_verify_pod
