---
# Nodes that let nobody log in, picked by a label. Each playbook is run as a user would, with nodes.yml as its inventory.
ansible:
  playbooks:
    converge: converge.yml
scenario:
  test_sequence: [create, prepare, converge, verify, destroy]
