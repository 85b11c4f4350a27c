---
- name: Note who each host is
  ansible.builtin.import_tasks: identify.yml

- name: Diagnose
  vars:
    __gpu_preflight_visit: "{{ not gpu_diagnose_bundle | default('') and inventory_hostname in groups.all }}"
  block:
    - name: Look at each host that can be reached
      gpuops.bringup.nvidia_driver_facts:
      become: true
      when: __gpu_preflight_visit and __gpu_host.entry.ssh
      register: __gpu_facts  # noqa: var-naming[no-role-prefix]
      failed_when: false
      ignore_unreachable: true

    - name: Diagnose
      gpuops.bringup.gpu_diagnosis_info:
        hosts: "{{ query('gpuops.bringup.play_hosts') if __gpu_preflight_visit else none }}"
        only_hosts: "{{ ansible_limit is defined or not __gpu_host.entry.ssh }}"
        proxy: "{{ gpu_preflight_proxy }}"
        pod: "{{ gpu_diagnose_pod | default('') }}"
        bundle: "{{ gpu_diagnose_bundle | default('') }}"
        save_bundle: "{{ gpu_diagnose_save | default('') }}"
      delegate_to: "{{ gpu_preflight_cluster_host }}"
      run_once: true
      register: gpu_diagnosis  # noqa: var-naming[no-role-prefix]
      failed_when: false

- name: Fail if something is wrong
  ansible.builtin.fail:
    msg: "{{ gpu_diagnosis.msg.splitlines()[0] }}"
  when: gpu_diagnosis.msg is defined
  run_once: true
