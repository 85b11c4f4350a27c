---
gpu_verify_kubeconfig: "{{ gpu_kubeconfig | default('') }}"
gpu_verify_context: "{{ gpu_context | default('') }}"
gpu_verify_cluster_host: "{{ gpu_cluster_host | default('localhost') }}"
gpu_verify_mirror: "{{ gpu_mirror | default({}) }}"
gpu_verify_image: ""
gpu_verify_command: []
gpu_verify_test: {}
gpu_verify_every_slice: false
gpu_verify_uncordon: false
gpu_verify_image_pull_secrets: []
gpu_verify_metrics: true
gpu_verify_metrics_timeout: 240
gpu_verify_prometheus: {}
gpu_verify_namespace: ""
gpu_verify_timeout: 300
