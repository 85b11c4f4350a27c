---
gpu_conflicts_kubeconfig: "{{ gpu_kubeconfig | default('') }}"
gpu_conflicts_context: "{{ gpu_context | default('') }}"
gpu_conflicts_cluster_host: "{{ gpu_cluster_host | default('localhost') }}"
gpu_conflicts_allow_disruption: "{{ gpu_allow_disruption | default(false) }}"
gpu_conflicts_keep: []
gpu_conflicts_rancher: {}
