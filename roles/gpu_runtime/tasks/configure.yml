---
- name: See to the NVIDIA runtime
  ansible.builtin.include_tasks:
    file: handler.yml
    apply:
      tags: [always]
  when: inventory_hostname in gpu_plan.runtime and gpu_plan.runtime[inventory_hostname].pending

- name: See to the runtime's proxy
  ansible.builtin.include_tasks:
    file: proxy.yml
    apply:
      tags: [always]
  when: inventory_hostname in gpu_plan.runtime_proxy.hosts
