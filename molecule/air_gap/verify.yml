---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the cluster
      ansible.builtin.import_tasks: ../shared/read_cluster.yml

    - name: Read the images in use
      ansible.builtin.command: kubectl get pods --all-namespaces --output jsonpath={..spec..image}
      delegate_to: localhost
      run_once: true
      changed_when: false
      register: images

    - name: Everything came from the mirrors, and the registry's password is in no output
      ansible.builtin.assert:
        that:
          - images.stdout.split() | length > 10
          - images.stdout.split() | reject('match', gpu_mirror.registry) == []
          - "'kernel-headers.deb' in lookup('ansible.builtin.file', '/run/lab/cluster/packages.log')"
          - "'CONNECT' not in lookup('ansible.builtin.file', '/run/lab/cluster/proxy.log')"
          - "'which the mirror has to hold' in output"
          - output is not search('m1rror-wor[d]')
      vars:
        output: "{{ lookup('ansible.builtin.file', '/run/lab/air_gap.log') }}"
