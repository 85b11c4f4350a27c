---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Add the NVIDIA runtime where hosts own the toolkit, and set the runtime's proxy
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
