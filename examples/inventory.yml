---
# Copy this to inventory.yml. The hosts and a kubeconfig are all that is required.
gpu_nodes:
  hosts:
    gpu-1.example.com:
    gpu-2:
      ansible_host: 192.0.2.12
      gpu_node_name: worker-17  # Only if neither the name nor the address matches the Node.
  vars:
    ansible_user: ubuntu
    ansible_pipelining: true  # Saves several SSH round trips in each task.
    gpu_kubeconfig: ~/.kube/config

    # gpu_proxy:
    #   http: http://proxy.example.com:3128
    #   no_proxy: [.example.com]

    # gpu_operator_values:
    #   dcgmExporter:
    #     hostNetwork: true
