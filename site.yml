---
- name: Bring GPU nodes up
  ansible.builtin.import_playbook: gpuops.bringup.site
