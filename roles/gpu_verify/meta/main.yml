---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Prove that each node's GPUs are allocatable and run vectoradd
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
