"""Documentation for the options in `module_utils/_options.py`, and for shared attributes."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode, and then says what it would change.
    support: full
  diff_mode:
    description: Shows what it changes, or would change, in diff mode.
    support: full
"""

    CLUSTER = r"""
options:
  kubeconfig:
    description:
      - Path of the kubeconfig, on the machine where the task runs.
      - Defaults to E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG), C(~/.kube/config) or the pod's service account, in that
        order.
    type: path
  context:
    description: The kubeconfig's context. Defaults to E(K8S_AUTH_CONTEXT), then to the current one.
    type: str
  host:
    description: URL of the API server, in place of the kubeconfig's. Defaults to E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: Bearer token, in place of the kubeconfig's. Defaults to E(K8S_AUTH_API_KEY).
    type: str
  ca_cert:
    description: Path of the API server's CA certificate. Defaults to E(K8S_AUTH_SSL_CA_CERT).
    type: path
  client_cert:
    description: Path of a client certificate. Defaults to E(K8S_AUTH_CERT_FILE).
    type: path
  client_key:
    description: Path of the client certificate's key. Defaults to E(K8S_AUTH_KEY_FILE).
    type: path
  validate_certs:
    description: Whether to check the API server's certificate. Defaults to E(K8S_AUTH_VERIFY_SSL), then to the
      kubeconfig.
    type: bool
  api_was_up:
    description: Wait for about a minute if the API server does not answer at first, as after a restart of its node.
    type: bool
    default: false
requirements:
  - The Python packages kubernetes, PyYAML and jmespath
notes:
  - On the controller, the work is done inside Ansible's own process, and long waits print their progress to stderr.
    Delegated to another host or interpreter, or with C(become) or C(async), it is an ordinary module and prints none.
"""

    HOSTS = r"""
options:
  hosts:
    description:
      - Inventory hosts, to be matched to Node objects by name, address or short name, in that order.
      - The lookup P(gpuops.bringup.play_hosts#lookup) makes this list for the roles.
    type: list
    elements: dict
    suboptions:
      name:
        description: The inventory name.
        type: str
        required: true
      node_name:
        description: The Node's name. With it, no other match is tried.
        type: str
      address:
        description: The address that Ansible connects to.
        type: str
      facts:
        description: C(ansible_facts.nvidia) from M(gpuops.bringup.nvidia_driver_facts).
        type: dict
      unreachable:
        description: Why the host could not be reached just now, if it could not.
        type: str
      ssh:
        description: False for a node whose host is never to be visited. What the cluster knows stands in for its facts.
        type: bool
        default: true
      expect:
        description: What its GPUs must be.
        type: dict
        suboptions:
          count:
            description: The number of physical GPUs.
            type: int
          model:
            description: Whole words of the model's name, in any case, such as V(H100).
            type: str
          driver:
            description: The driver's version, or its first parts, such as V(580).
            type: str
      active:
        description: False for a host that belongs to the run, but has failed or is unreachable.
        type: bool
        default: true
      in_run:
        description: False for a host that this run leaves out. Only what it protects counts.
        type: bool
        default: true
      allow_disruption:
        description:
          - Whether running work on its Node may be interrupted. It wins over the module's option of that name.
          - A Node with no host may be disrupted only if all hosts of the run allow it.
        type: bool
      keep:
        description: Exporters and device plugins to leave alone, besides those that the module's option names.
        type: list
        elements: str
      job_timeout:
        description: Seconds that its GPU pods get to end in a driver upgrade. It wins over the module's option.
        type: int
      set_proxy:
        description: With V(false), the plan leaves its runtime's proxy as it is.
        type: bool
        default: true
      proxy:
        description: The proxy for its runtime, in place of the module's option of that name. An empty map means none.
        type: dict
      verify:
        description: How its Node is verified. Each key wins over that option of M(gpuops.bringup.gpu_verify_pod).
        type: dict
        suboptions:
          image:
            description: An image with CUDA's vectoradd sample.
            type: str
          command:
            description: The program in an image that is not NVIDIA's.
            type: list
            elements: str
          test:
            description: A whole-node test of your own. An empty map means none.
            type: dict
          every_slice:
            description: Test every MIG slice.
            type: bool
          uncordon:
            description: Uncordon the node if it passes.
            type: bool
          image_pull_secrets:
            description: Names of pull secrets.
            type: list
            elements: str
          timeout:
            description: Seconds to wait for its pod at most.
            type: int
      settings:
        description: Settings that must be the same on all hosts, because they are about the whole cluster.
        type: dict
        default: {}
"""

    CHART = r"""
options:
  chart:
    description:
      - The operator's chart. It can be a repository's URL followed by the chart's name, C(repository/chart) of a
        repository that Helm knows, an C(oci://) reference, an archive (path or URL), or a folder.
    type: str
    default: https://helm.ngc.nvidia.com/nvidia/gpu-operator
  version:
    description:
      - The chart's version. Without it, a first install takes v26.7.0 and an existing release keeps its own.
      - An archive or a folder has one version. It is not installed if this names another.
    type: str
requirements:
  - Helm 3.13 or later
"""

    VALUES = r"""
options:
  release_values:
    description: Helm values. They win over O(values_files).
    type: dict
    default: {}
  values_files:
    description: Files of Helm values, of up to 1 MiB each. A later file wins.
    type: list
    elements: path
    default: []
requirements:
  - The Python package jsonschema
"""

    MIRROR = r"""
options:
  mirror:
    description: Mirrors, for a network with no way out.
    type: dict
    suboptions:
      registry:
        description: A registry, and a folder in it, that takes the place of C(nvcr.io) and C(registry.k8s.io).
        type: str
      username:
        description: The login to the registry, for images and for an OCI chart. It is kept in a pull Secret.
        type: str
      password:
        description: Its password.
        type: str
      pull_secrets:
        description: Names of pull Secrets of your own, in the operator's namespace.
        type: list
        elements: str
      package_files:
        description: Files of apt or dnf sources, for the driver container.
        type: list
        elements: path
"""

    PROXY = r"""
options:
  proxy:
    description: The proxy for the chart's download, the driver container and the runtime's image pulls.
    type: dict
    suboptions:
      http:
        description: URL of the proxy for HTTP. Defaults to O(proxy.https). A password in it is kept in a Secret.
        type: str
      https:
        description: URL of the proxy for HTTPS. Defaults to O(proxy.http).
        type: str
      no_proxy:
        description: Names and addresses to reach directly. The roles and the release add the cluster's own.
        type: list
        elements: str
      ca_file:
        description: PEM file with the CA of a proxy that re-signs TLS, or of a mirror. It needs no URL beside it.
        type: path
"""

    RELEASE = r"""
options:
  namespace:
    description: The namespace for a first install. An existing release is found wherever it is.
    type: str
    default: gpu-operator
  allow_disruption:
    description: Allow a change that interrupts running pods, or that reaches nodes outside this run.
    type: bool
    default: false
"""
