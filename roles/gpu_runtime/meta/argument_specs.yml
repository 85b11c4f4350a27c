---
argument_specs:
  main:
    short_description: Add the NVIDIA runtime to containerd, where hosts own the toolkit
    description: Runs C(gpu_preflight) first, if that has not run.
    options:
      gpu_runtime_allow_disruption:
        description: Allow changes that interrupt running pods, or that reach nodes outside the run. Defaults to C(gpu_allow_disruption).
        type: bool
