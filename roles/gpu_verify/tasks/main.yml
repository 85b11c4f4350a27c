---
- name: Note who each host is
  ansible.builtin.include_role:
    name: gpuops.bringup.gpu_preflight
    tasks_from: identify
    apply:
      tags: [always]
  when: ansible_play_batch is not subset(gpu_plan.hosts | default({}))

- name: Prove the GPUs
  ansible.builtin.import_tasks: prove.yml
