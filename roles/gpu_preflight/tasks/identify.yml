---
- name: Check the variables
  gpuops.bringup.gpu_settings:
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]
  failed_when: false

- name: Start each host's run
  block:
    - name: Note who each host is
      gpuops.bringup.gpu_identity:
        checked: "{{ __gpu_step }}"
        entry:
          node_name: "{{ gpu_node_name | default(none) }}"
          address: "{{ ansible_host | default(inventory_hostname) }}"
          ssh: "{{ gpu_ssh | default(true) | bool }}"
          expect: "{{ gpu_expect | default(none, true) }}"
      register: __gpu_host  # noqa: var-naming[no-role-prefix]
  rescue:
    - name: Stop, since the variables are not valid
      gpuops.bringup.gpu_verdict:
        of: __gpu_host
      register: gpu_result  # noqa: var-naming[no-role-prefix]
