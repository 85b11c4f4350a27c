---
# A real Docker runs an exporter and other work, beside the kubelet's containerd.
ansible:
  playbooks:
    converge: converge.yml
