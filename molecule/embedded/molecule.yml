---
# A team's own infrastructure playbook imports the installed archive. Its inventory sets become, and the
# kubeconfig is on a server, where only root can read it, as on RKE2.
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: /run/lab/project/collections
  executor:
    args:
      ansible_playbook:
        - --inventory=/run/lab/inventory
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/project/inventory.yml
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/settings.yml
  playbooks:
    converge: project/infrastructure.yml
