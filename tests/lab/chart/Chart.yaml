apiVersion: v2
name: gpu-operator
description: The lab's stand-in for NVIDIA's chart, with the keys that the tests use.
version: v26.7.0
appVersion: v26.7.0
dependencies:
  - {name: node-feature-discovery, version: 0.1.0, condition: nfd.enabled}
