---
argument_specs:
  main:
    short_description: Print a row for each node, and the cause where it failed
    description: Put it in C(always), so that it runs when hosts have failed.
    options:
      gpu_report_dir:
        description: A folder on the controller for the report as JSON, JUnit XML and HTML. Empty for none.
        type: str
