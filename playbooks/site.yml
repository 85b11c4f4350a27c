---
# The first task checks the variables of all roles, so each need not check its own.
# A task costs time on every host even if it is skipped, so roles with nothing to do are left out whole.
- name: Bring GPU nodes up
  hosts: "{{ query('gpuops.bringup.host_pattern', gpu_hosts | default('gpu_nodes'), required=gpu_hosts_required | default(true), reports=true) }}"
  gather_facts: false
  vars:
    # Preflight and the report go with any of our tags. Unlike `always`, they stay out of a run of other people's tags.
    __gpu_tags: [gpu_preflight, gpu_runtime, gpu_conflicts, gpu_operator, gpu_verify, gpu_report]
    __gpu_any_tag: "{{ __gpu_tags | difference(ansible_skip_tags) or __gpu_tags }}"
  tasks:
    - name: Bring GPU nodes up
      block:
        - name: Look and plan
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_preflight
            rolespec_validate: false
          vars:
            __gpu_may_change: true
          tags: ["{{ __gpu_any_tag }}"]

        - name: Configure the runtime
          ansible.builtin.include_role:
            name: gpuops.bringup.gpu_runtime
            tasks_from: configure
            rolespec_validate: false
            apply:
              tags: [always]
          when: gpu_plan.runtime[inventory_hostname].pending | default(false) or inventory_hostname in gpu_plan.runtime_proxy.hosts
          tags: [gpu_runtime]

        - name: Remove what competes with the operator
          ansible.builtin.include_role:
            name: gpuops.bringup.gpu_conflicts
            tasks_from: remove
            rolespec_validate: false
            apply:
              tags: [always]
          when: gpu_plan.conflicts.changes is truthy
          tags: [gpu_conflicts]

        - name: Install the operator
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_operator
            tasks_from: install
            rolespec_validate: false
          tags: [gpu_operator]

        - name: Prove the GPUs
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_verify
            tasks_from: prove
            rolespec_validate: false
          tags: [gpu_verify]

        - name: Check that what was removed has stayed gone
          ansible.builtin.include_role:
            name: gpuops.bringup.gpu_conflicts
            tasks_from: recheck
            rolespec_validate: false
            apply:
              tags: [always]
          when: gpu_plan.conflicts.changes is truthy and not ansible_check_mode
          tags: [gpu_conflicts]
      always:
        - name: Report
          ansible.builtin.import_role:
            name: gpuops.bringup.gpu_report
            rolespec_validate: false
          tags: ["{{ __gpu_any_tag }}"]
