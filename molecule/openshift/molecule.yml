---
# OpenShift's API kinds on the lab's API server, with an operator that Helm did not install.
ansible:
  playbooks:
    converge: converge.yml
scenario:
  test_sequence: [create, prepare, converge, verify, destroy]
