---
argument_specs:
  main:
    short_description: Prove that each node's GPUs are allocatable and run vectoradd
    description: Needs no SSH and no operator. After C(gpu_preflight), it also expects every GPU that the host showed.
    options:
      gpu_verify_kubeconfig:
        description: Path of the kubeconfig on the cluster host. Empty for E(KUBECONFIG) or C(~/.kube/config). Defaults to C(gpu_kubeconfig).
        type: str
      gpu_verify_context:
        description: The kubeconfig's context. Empty for the current one. Defaults to C(gpu_context).
        type: str
      gpu_verify_cluster_host:
        description: The host where cluster tasks run, C(localhost) unless set. It needs Helm and the Python packages. Defaults to C(gpu_cluster_host).
        type: str
      gpu_verify_image:
        description: An image with CUDA's vectoradd sample. Empty for C(nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04).
        type: str
      gpu_verify_command:
        description: The program in an image that is not NVIDIA's, so that each container can name its GPU.
        type: list
        elements: str
      gpu_verify_test:
        description: A whole-node test of your own, with the keys C(image), C(command), C(expect) and C(timeout).
        type: dict
      gpu_verify_every_slice:
        description: Test every MIG slice, and so every GPU that has any.
        type: bool
        default: false
      gpu_verify_uncordon:
        description: Uncordon each node that passes.
        type: bool
        default: false
      gpu_expect:
        description: The C(count), C(model) and C(driver) version that a host's GPUs must have. Set it for a group or a host.
        type: dict
      gpu_verify_image_pull_secrets:
        description: Names of pull secrets for that image.
        type: list
        elements: str
      gpu_verify_metrics:
        description: Also prove that each GPU's series reach Prometheus, if the cluster has one.
        type: bool
        default: true
      gpu_verify_metrics_timeout:
        description: Seconds to wait for the first scrape at most.
        type: int
        default: 240
      gpu_verify_prometheus:
        description: Which Prometheus to ask, with the keys C(url), C(token) and C(ca_file), or C(service). Empty for the Prometheus operator's.
        type: dict
      gpu_verify_namespace:
        description: Where the pods run. Empty for the operator's namespace, or V(default) if there is no operator.
        type: str
      gpu_verify_timeout:
        description: Seconds to wait for the pods at most, the image's download included.
        type: int
        default: 300
      gpu_verify_mirror:
        description: Mirrors, with the keys C(registry), C(username), C(password), C(pull_secrets) and C(package_files). Defaults to C(gpu_mirror).
        type: dict
