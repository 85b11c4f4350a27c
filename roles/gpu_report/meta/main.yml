---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Print a row for each node, and the cause where it failed
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
