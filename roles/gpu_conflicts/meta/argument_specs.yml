---
argument_specs:
  main:
    short_description: Save and remove hand-installed DCGM exporters
    description: Runs C(gpu_preflight) first, if that has not run.
    options:
      gpu_conflicts_kubeconfig:
        description: Path of the kubeconfig on the cluster host. Empty for E(KUBECONFIG) or C(~/.kube/config). Defaults to C(gpu_kubeconfig).
        type: str
      gpu_conflicts_context:
        description: The kubeconfig's context. Empty for the current one. Defaults to C(gpu_context).
        type: str
      gpu_conflicts_cluster_host:
        description: The host where cluster tasks run. Defaults to C(gpu_cluster_host).
        type: str
      gpu_conflicts_allow_disruption:
        description: Allow changes that interrupt running pods, or that reach nodes outside the run. Defaults to C(gpu_allow_disruption).
        type: bool
