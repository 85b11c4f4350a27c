---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Install or upgrade NVIDIA's GPU Operator, and wait for each node
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
