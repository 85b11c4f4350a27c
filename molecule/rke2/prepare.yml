---
- name: Prepare
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Start Prometheus, whose packets the node's pod network drops
      ansible.builtin.command: python -m tests.lab.monitoring {{ inventory_hostname }}
      delegate_to: localhost
      changed_when: true

    - name: Install an exporter as Rancher does
      ansible.builtin.command:
        argv: [helm, install, dcgm, "{{ playbook_dir }}/../../tests/lab/exporter-chart", --wait, --labels=catalog.cattle.io/cluster-repo-name=nvidia]
      delegate_to: localhost
      changed_when: true

    - name: Try the values that the site had
      ansible.builtin.command:
        argv:
          - ansible-playbook
          - --inventory=/run/lab/inventory
          - gpuops.bringup.site
          - "--extra-vars={{ {'gpu_operator_chart': gpu_operator_chart, 'gpu_operator_values': wrong} | to_json }}"
      vars:
        wrong:
          validator: {enabled: true}
          devicePlugin:
            config:
              create: true
              name: sharing
              default: any
              data:
                any: "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 1}]}}"
      delegate_to: localhost
      changed_when: false
      register: first
      failed_when: first.rc != 2

    - name: Both mistakes are named, and nothing has changed
      ansible.builtin.assert:
        that:
          - "'validator.enabled is not a key that the chart reads' in first.stdout"
          - "'replicas breaks the rule minimum: 2' in first.stdout"
          - "'changed=0' in first.stdout"

    - name: Try again without them
      ansible.builtin.command:
        argv:
          - ansible-playbook
          - --inventory=/run/lab/inventory
          - gpuops.bringup.site
          - --extra-vars=gpu_operator_chart={{ gpu_operator_chart }}
      delegate_to: localhost
      changed_when: true
      register: second
      failed_when: second.rc != 2

    - name: The GPUs work, the scrape times out, and the way out is named
      ansible.builtin.assert:
        that:
          - second.stdout is search('gpu-1 +failed .* 2 of 2 +scrape-dropped')
          - second.stdout is search('target http://10[.]244[.]1[.][0-9]+:9400/metrics.*(deadline exceeded|timeout)')
          - "'dcgmExporter.hostNetwork: true' in second.stdout"
