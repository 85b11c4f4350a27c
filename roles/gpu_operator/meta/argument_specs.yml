---
argument_specs:
  main:
    short_description: Install or upgrade NVIDIA's GPU Operator, and wait for each node
    description: Runs C(gpu_preflight) first, unless that has run in this play with the same settings.
    options:
      gpu_operator_kubeconfig:
        description: Path of the kubeconfig on the cluster host. Empty for E(KUBECONFIG) or C(~/.kube/config). Defaults to C(gpu_kubeconfig).
        type: str
      gpu_operator_context:
        description: The kubeconfig's context. Empty for the current one. Defaults to C(gpu_context).
        type: str
      gpu_operator_cluster_host:
        description: The host where cluster tasks run, C(localhost) unless set. It needs Helm and the Python packages. Defaults to C(gpu_cluster_host).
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
        default: gpu-operator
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
      gpu_operator_mirror:
        description: Mirrors, with the keys C(registry), C(username), C(password), C(pull_secrets) and C(package_files). Defaults to C(gpu_mirror).
        type: dict
  uninstall:
    short_description: Remove the operator, and what else was added to the cluster
    description: It also takes the variables of C(main).
    options:
      gpu_operator_remove_adopted:
        description: Remove a release even if this collection did not install it.
        type: bool
        default: false
  upgrade_driver:
    short_description: Upgrade the operator's driver, a canary first, and prove each node before the next
    description: It also takes the variables of C(main), and those of the role C(gpu_verify).
    options:
      gpu_operator_driver_version:
        description: The driver to go to, or to install first. Empty for C(driver.version) of your values, or else for the release's.
        type: str
      gpu_operator_driver_batch:
        description: How many nodes go at once after the canary. 0 for what C(driver.upgradePolicy) allows.
        type: int
        default: 0
      gpu_operator_driver_max_failures:
        description: How many nodes may fail before no more are released.
        type: int
        default: 0
      gpu_operator_driver_job_timeout:
        description: Seconds that a cordoned node's GPU pods get to end.
        type: int
        default: 600
  export:
    short_description: Write the smallest values file that reproduces a cluster
    description: It also takes the variables of C(main).
    options:
      gpu_operator_export_file:
        description: The file to write, on the controller. One that differs is backed up first.
        type: str
        default: gpu-operator-values.yml
      gpu_operator_export_policy_file:
        description: A saved ClusterPolicy, on the cluster host, to read in place of the cluster.
        type: str
