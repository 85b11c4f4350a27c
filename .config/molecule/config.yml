---
# Shared by the scenarios. They run inside the lab's sandbox: `make molecule`.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=/run/lab/inventory
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/settings.yml
  playbooks:
    create: ../shared/create.yml
    converge: ../../site.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence: [create, prepare, converge, idempotence, verify, destroy]
