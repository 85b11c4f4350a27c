# The steps of gpuops.bringup.site, as fast as we could make them with kubernetes.core and built-in modules: one
# command on each host, and each cluster task once. It checks no values or rights, and reads no logs.
- hosts: gpu_nodes
  gather_facts: false
  vars:
    looks: "{{ ansible_play_hosts | map('extract', hostvars, ['look', 'stdout']) }}"
    derived:
      driver: {enabled: "{{ looks | reject('search', 'UUID') | length > 0 }}"}
      cdi: {enabled: "{{ looks | reject('search', 'enable_cdi = true') | length == 0 }}"}
  tasks:
    - shell: |
        grep -q 0x10de /sys/bus/pci/devices/*/vendor || exit 1
        nvidia-smi -L
        command -v nvidia-container-runtime
        containerd config dump | grep -e runtimes.nvidia -e enable_cdi
        systemctl is-active --quiet nvidia-dcgm-exporter && echo exporter-runs
        true
      become: true
      changed_when: false
      register: look
    - when: "'exporter-runs' in look.stdout"
      systemd_service: {name: nvidia-dcgm-exporter, state: stopped, enabled: false}
      become: true
    - when: "'nvidia-container-runtime' in look.stdout and 'runtimes.nvidia' not in look.stdout"
      shell: nvidia-ctk runtime configure --runtime=containerd && systemctl restart containerd
      become: true
    - run_once: true
      delegate_to: localhost
      vars: {ansible_python_interpreter: "{{ ansible_playbook_python }}"}
      block:
        - kubernetes.core.k8s_info: {api_version: apps/v1, kind: DaemonSet, field_selectors: [metadata.namespace!=gpu-operator]}
          register: others
          failed_when: others.resources | to_json is search('dcgm-exporter|k8s-device-plugin')
        - kubernetes.core.k8s:
            definition:
              apiVersion: v1
              kind: Namespace
              metadata: {name: gpu-operator, labels: {pod-security.kubernetes.io/enforce: privileged}}
        - kubernetes.core.helm:
            name: gpu-operator
            namespace: gpu-operator
            chart_ref: "{{ gpu_operator_chart }}"
            values: "{{ kept_values | default(derived) }}"
        - kubernetes.core.k8s_info: {kind: Node, label_selectors: [nvidia.com/gpu.present=true]}
          register: found
          until: >-
            found.resources | map(attribute='status.allocatable') | map('to_json')
            | select('search', 'nvidia.com/gpu": "[1-9]') | length == ansible_play_hosts | length
          delay: 1
          retries: 300
        - kubernetes.core.k8s:
            definition: "{{ lookup('template', 'pods.j2') | replace('image: vectoradd', 'image: ' ~ gpu_verify_image) | from_yaml_all }}"
          vars: {nodes: "{{ found.resources }}"}
        - kubernetes.core.k8s_info: {kind: Pod, namespace: default, label_selectors: [app=verify], field_selectors: [status.phase!=Succeeded]}
          register: left
          until: not left.resources
          delay: 1
          retries: 120
        - kubernetes.core.k8s: {state: absent, delete_all: true, kind: Pod, namespace: default, label_selectors: [app=verify]}
