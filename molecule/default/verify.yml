---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Look at the host
      gpuops.bringup.nvidia_driver_facts:
      become: true

    - name: The operator brought the driver and the toolkit, through the proxy
      ansible.builtin.assert:
        that:
          - ansible_facts.nvidia.driver.source == 'operator'
          - ansible_facts.nvidia.driver.version == policy.driver.version
          - ansible_facts.nvidia.toolkit.source == 'operator'
          - environment_names | sort(case_sensitive=true) == six
          - "'helm.ngc.nvidia.com:443' in proxy_log"
          - "'packages.example.com' in proxy_log"
      vars:
        environment_names: "{{ policy.driver.env | map(attribute='name') }}"
        six: [HTTPS_PROXY, HTTP_PROXY, NO_PROXY, http_proxy, https_proxy, no_proxy]
        proxy_log: "{{ lookup('ansible.builtin.file', '/run/lab/cluster/proxy.log') }}"
