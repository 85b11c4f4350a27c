---
argument_specs:
  main:
    short_description: Look at the hosts and the cluster, and make one plan
    description: Changes nothing. Fails each host that cannot be brought up, and leaves the plan in C(gpu_plan).
    options:
      gpu_ssh:
        description: With V(false), the host is never visited, and what the cluster knows stands in for its facts.
        type: bool
        default: true
      gpu_node_name:
        description: The host's Node. Without it, the Node is found by name, by address, then by short name.
        type: str
      gpu_preflight_kubeconfig:
        description: Path of the kubeconfig on the cluster host. Empty for E(KUBECONFIG) or C(~/.kube/config). Defaults to C(gpu_kubeconfig).
        type: str
      gpu_preflight_context:
        description: The kubeconfig's context. Empty for the current one. Defaults to C(gpu_context).
        type: str
      gpu_preflight_cluster_host:
        description: The host where cluster tasks run, C(localhost) unless set. It needs Helm and the Python packages. Defaults to C(gpu_cluster_host).
        type: str
      gpu_preflight_allow_disruption:
        description: Allow changes that interrupt running pods, or that reach nodes outside the run. Defaults to C(gpu_allow_disruption).
        type: bool
      gpu_preflight_proxy:
        description: The proxy, with the keys C(http), C(https), C(no_proxy) and C(ca_file). Defaults to C(gpu_proxy).
        type: dict
      gpu_preflight_chart:
        description: The chart, as a repository URL and name, an OCI reference, an archive or a folder. Empty for NVIDIA's. Defaults to C(gpu_operator_chart).
        type: str
      gpu_preflight_version:
        description: The chart's version. Empty for v26.7.0 at a first install, and for the release's own afterwards. Defaults to C(gpu_operator_version).
        type: str
      gpu_preflight_namespace:
        description: The namespace for a first install. Defaults to C(gpu_operator_namespace).
        type: str
      gpu_preflight_values:
        description: Helm values. They win over values files, and over what is derived. Defaults to C(gpu_operator_values).
        type: dict
      gpu_preflight_values_files:
        description: Files of Helm values, on the cluster host. Defaults to C(gpu_operator_values_files).
        type: list
        elements: str
      gpu_preflight_mirror:
        description: Mirrors, with the keys C(registry), C(username), C(password), C(pull_secrets) and C(package_files). Defaults to C(gpu_mirror).
        type: dict
