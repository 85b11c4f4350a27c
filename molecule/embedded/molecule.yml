---
# A team's own infrastructure playbook imports the installed archive. Its inventory sets become for all hosts, and the
# kubeconfig is on a server, where only root can read it, as on RKE2.
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: /run/lab/project/collections
  playbooks:
    converge: project/infrastructure.yml
