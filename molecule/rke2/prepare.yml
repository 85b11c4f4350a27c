---
- name: Prepare
  hosts: gpu_nodes
  gather_facts: false
  tasks:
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
