---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Look at the hosts and the cluster, and make one plan
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
