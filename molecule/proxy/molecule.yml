---
# Nodes with no images, behind a proxy that wants a password and re-signs TLS.
ansible:
  env:
    ANSIBLE_DIFF_ALWAYS: "true"
    ANSIBLE_LOG_PATH: /run/lab/proxy.log
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
