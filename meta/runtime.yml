---
requires_ansible: ">=2.19.0"  # Tested up to 2.22.
action_groups:
  cluster:
    - gpu_conflicts
    - gpu_diagnosis_info
    - gpu_driver_upgrade
    - gpu_identity
    - gpu_metrics_info
    - gpu_node_failures
    - gpu_operator_export_info
    - gpu_operator_release
    - gpu_plan_info
    - gpu_verify_pod
