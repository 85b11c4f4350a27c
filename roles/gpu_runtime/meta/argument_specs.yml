---
argument_specs:
  main:
    short_description: Add the NVIDIA runtime where hosts own the toolkit, and set the runtime's proxy
    description: Runs C(gpu_preflight) first, unless that has run in this play with the same settings.
    options:
      gpu_runtime_allow_disruption:
        description: Allow changes that interrupt running pods, or that reach nodes outside the run. Defaults to C(gpu_allow_disruption).
        type: bool
      gpu_runtime_proxy:
        description: The proxy, with the keys C(http), C(https), C(no_proxy) and C(ca_file). Defaults to C(gpu_proxy).
        type: dict
      gpu_runtime_set_proxy:
        description: Give the proxy and its CA to the runtime, for image pulls. With V(false), that setting is left as it is.
        type: bool
        default: true
