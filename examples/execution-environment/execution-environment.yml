---
# An image for AWX. In a clone: `ansible-galaxy collection build`, then `ansible-builder build --file` with this file.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream10
dependencies:
  ansible_core:
    package_pip: ansible-core>=2.19
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: collection/gpuops-bringup-0.2.0.tar.gz
        type: file
  system:
    - openssh-clients [platform:rpm]
additional_build_files:
  - src: ../../gpuops-bringup-0.2.0.tar.gz
    dest: collection
additional_build_steps:
  append_final:
    - ARG HELM=v3.19.0
    - >-
      RUN cd /tmp && arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/') && file=helm-$HELM-linux-$arch.tar.gz
      && curl -fsSLO https://get.helm.sh/$file && curl -fsSL https://get.helm.sh/$file.sha256sum | sha256sum --check
      && python3 -m tarfile --extract $file && install linux-$arch/helm /usr/local/bin/ && rm -r $file linux-$arch
