---
argument_specs:
  main:
    short_description: Save and remove exporters and device plugins that compete with the operator's
    description: Runs C(gpu_preflight) first, unless that has run in this play with the same settings.
    options:
      gpu_conflicts_kubeconfig:
        description: Path of the kubeconfig on the cluster host. Empty for E(KUBECONFIG) or C(~/.kube/config). Defaults to C(gpu_kubeconfig).
        type: str
      gpu_conflicts_context:
        description: The kubeconfig's context. Empty for the current one. Defaults to C(gpu_context).
        type: str
      gpu_conflicts_cluster_host:
        description: The host where cluster tasks run, C(localhost) unless set. It needs Helm and the Python packages. Defaults to C(gpu_cluster_host).
        type: str
      gpu_conflicts_allow_disruption:
        description: Allow changes that interrupt running pods, or that reach nodes outside the run. Defaults to C(gpu_allow_disruption).
        type: bool
      gpu_conflicts_keep:
        description: Names to leave alone. A workload or release, with or without its namespace; a unit, container or static pod's file.
        type: list
        elements: str
      gpu_conflicts_rancher:
        description: Rancher's C(url), an API C(token) and a C(ca_file), to uninstall an App through its API.
        type: dict
  recheck:
    short_description: Fail if what was removed earlier in the play is back
    description: For after the operator's install, where C(main) removed something. It takes the variables of C(main).
