---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: The chart, the images and the driver's packages came through the proxy, and its password is in no output
      ansible.builtin.assert:
        that:
          - policy.driver.secretEnv == 'gpuops-bringup-proxy'
          - "'GET https://helm.ngc.nvidia.com/nvidia/gpu-operator' in requests"
          - "'GET https://packages.example.com/' in requests"
          - requests is search(ansible_host ~ ' .* https://nvcr.io/v2/nvidia/k8s/cuda-sample/')
          - "'+HTTPS_PROXY=http://odd:********@' in output"
          - (output ~ policy) is not search('p(@|%40)ss')
      vars:
        requests: "{{ lookup('ansible.builtin.file', '/run/lab/cluster/squid/files/access.log') }}"
        output: "{{ lookup('ansible.builtin.file', '/run/lab/proxy.log') }}"
