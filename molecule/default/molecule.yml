---
# Bare nodes behind a proxy. The operator brings the driver and the toolkit.
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
