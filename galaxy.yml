---
namespace: gpuops
name: bringup
version: 0.2.0
description: Bring NVIDIA GPU nodes up in Kubernetes, and prove that every GPU runs CUDA
readme: README.md
authors: [gpuops.bringup maintainers]
license: [GPL-3.0-or-later]
tags: [infrastructure, kubernetes, gpu, nvidia]
repository: https://example.com/gpuops/bringup
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - benchmarks
  - collections
  - inventory.yml
  - molecule
  - pyproject.toml
  - site.yml
  - tests
