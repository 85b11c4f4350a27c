---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Save and remove hand-installed DCGM exporters
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
