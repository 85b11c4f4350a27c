---
galaxy_info:
  author: gpuops.bringup maintainers
  description: Save and remove exporters and device plugins that compete with the operator's
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
