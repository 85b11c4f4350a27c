---
- name: Ask for a plan  # A task that runs once cannot tell which hosts it runs for.
  gpuops.bringup.gpu_settings:
    find_plan: ask
  register: __gpu_step  # noqa: var-naming[no-role-prefix]

- name: Look for one that this play made for the same hosts and settings
  gpuops.bringup.gpu_settings:
    find_plan: answer
  run_once: true
  register: __gpu_step  # noqa: var-naming[no-role-prefix]

- name: Start afresh, if there is none
  ansible.builtin.include_tasks:
    file: "{{ __gpu_otherwise | default('main.yml') }}"
    apply:
      tags: [always]
  vars:
    __gpu_may_change: true  # noqa: var-naming[no-role-prefix]
  when: not __gpu_step.planned
