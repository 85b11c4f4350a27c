---
argument_specs:
  main:
    short_description: Install or upgrade NVIDIA's GPU Operator, and wait for each node
    description: Runs C(gpu_preflight) first, if that has not run.
    options:
      gpu_operator_kubeconfig:
        description: Path of the kubeconfig on the cluster host. Empty for E(KUBECONFIG) or C(~/.kube/config). Defaults to C(gpu_kubeconfig).
        type: str
      gpu_operator_context:
        description: The kubeconfig's context. Empty for the current one. Defaults to C(gpu_context).
        type: str
      gpu_operator_cluster_host:
        description: The host where cluster tasks run. Defaults to C(gpu_cluster_host).
        type: str
      gpu_operator_allow_disruption:
        description: Allow changes that interrupt running pods, or that reach nodes outside the run. Defaults to C(gpu_allow_disruption).
        type: bool
      gpu_operator_proxy:
        description: The proxy, with the keys C(http), C(https), C(no_proxy) and C(ca_file). Defaults to C(gpu_proxy).
        type: dict
      gpu_operator_chart:
        description: The chart, as a repository URL and name, an OCI reference, an archive or a folder. Empty for NVIDIA's.
        type: str
      gpu_operator_version:
        description: The chart's version. Empty for v26.7.0 at a first install, and for the release's own afterwards.
        type: str
      gpu_operator_namespace:
        description: The namespace for a first install.
        type: str
      gpu_operator_values:
        description: Helm values. They win over values files, and over what is derived.
        type: dict
      gpu_operator_values_files:
        description: Files of Helm values, on the cluster host.
        type: list
        elements: str
      gpu_operator_wait_timeout:
        description: Seconds to wait for the nodes at most.
        type: int
        default: 1200
