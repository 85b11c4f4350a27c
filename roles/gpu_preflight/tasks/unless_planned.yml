---
- name: Look for a plan that this play made with the same settings
  gpuops.bringup.gpu_settings:
    find_plan: true
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]

- name: Start afresh, if there is none
  ansible.builtin.include_tasks:
    file: "{{ __gpu_otherwise | default('main.yml') }}"
    apply:
      tags: [always]
  when: not __gpu_step.planned
