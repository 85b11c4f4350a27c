---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Add the NVIDIA runtime to containerd, where hosts own the toolkit
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
