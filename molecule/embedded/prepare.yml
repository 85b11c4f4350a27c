---
- name: Prepare
  hosts: localhost
  gather_facts: false
  vars:
    server: /run/lab/cluster/nodes/server-2/root
  tasks:
    - name: Build the archive, and install it in the project
      ansible.builtin.command: python -m tests.lab.project /run/lab/project
      changed_when: true

    - name: Give the server Helm, the Python packages, the chart and the kubeconfig
      ansible.builtin.command: "{{ item }}"
      changed_when: true
      loop:
        - cp -r {{ lookup('env', 'GPUOPS_CACHE') or playbook_dir ~ '/../../.cache' }}/cluster-host {{ server }}/opt/tools
        - ln -s /opt/tools/bin/helm {{ server }}/usr/bin/helm
        - cp -r /run/lab/cluster/chart {{ server }}/opt/chart
        - install -D -m 600 {{ server }}/etc/kubernetes/kubeconfig {{ server }}/etc/rancher/rke2/rke2.yaml
