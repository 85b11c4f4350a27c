---
# With no GPU hosts in the inventory, it goes by what the cluster knows.
- name: Name what is wrong with GPU nodes, and change nothing
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), otherwise='localhost') }}"
  gather_facts: false
  vars:
    __gpu_diagnose_hosts: "{{ not gpu_diagnose_bundle | default('') and inventory_hostname in groups.all }}"
  tasks:
    - name: Note who each host is
      ansible.builtin.import_role:
        name: gpuops.bringup.gpu_preflight
        tasks_from: identify

    - name: Look at each host that can be reached
      gpuops.bringup.nvidia_driver_facts:
      become: true
      when: __gpu_diagnose_hosts and __gpu_host.ssh
      register: __gpu_preflight_facts
      failed_when: false
      ignore_unreachable: true

    - name: Diagnose
      gpuops.bringup.gpu_diagnosis_info:
        hosts: "{{ query('gpuops.bringup.play_hosts') if __gpu_diagnose_hosts else none }}"
        only_hosts: "{{ ansible_limit is defined or not __gpu_host.ssh }}"
        proxy: "{{ gpu_proxy | default({}) }}"
        pod: "{{ gpu_diagnose_pod | default('') }}"
        bundle: "{{ gpu_diagnose_bundle | default('') }}"
        save_bundle: "{{ gpu_diagnose_save | default('') }}"
        kubeconfig: "{{ gpu_kubeconfig | default('') }}"
        context: "{{ gpu_context | default('') }}"
      delegate_to: "{{ gpu_cluster_host | default('localhost') }}"
      run_once: true
      register: gpu_diagnosis
      failed_when: false
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ lookup('gpuops.bringup.cluster_python', gpu_cluster_host | default('localhost')) }}"

    - name: Fail if something is wrong
      ansible.builtin.fail:
        msg: "{{ gpu_diagnosis.msg.splitlines()[0] }}"
      when: gpu_diagnosis.msg is defined
      run_once: true
