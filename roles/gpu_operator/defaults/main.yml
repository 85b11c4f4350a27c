---
gpu_operator_kubeconfig: "{{ gpu_kubeconfig | default('') }}"
gpu_operator_context: "{{ gpu_context | default('') }}"
gpu_operator_cluster_host: "{{ gpu_cluster_host | default('localhost') }}"
gpu_operator_allow_disruption: "{{ gpu_allow_disruption | default(false) }}"
gpu_operator_proxy: "{{ gpu_proxy | default({}) }}"
gpu_operator_mirror: "{{ gpu_mirror | default({}) }}"
gpu_operator_chart: ""
gpu_operator_version: ""
gpu_operator_namespace: gpu-operator
gpu_operator_values: {}
gpu_operator_values_files: []
gpu_operator_wait_timeout: 1200
gpu_operator_remove_adopted: false
gpu_operator_driver_version: ""
gpu_operator_driver_batch: 0
gpu_operator_driver_max_failures: 0
gpu_operator_driver_job_timeout: 600
gpu_operator_export_file: gpu-operator-values.yml
gpu_operator_export_policy_file: ""
