---
argument_specs:
  main:
    short_description: Print a row for each node, and the cause where it failed
    description: Put it in C(always), so that it runs when hosts have failed.
    options: {}
