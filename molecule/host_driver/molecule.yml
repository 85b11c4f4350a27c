---
# The hosts have a driver and a toolkit, containerd knows neither, and exporters were installed by hand.
scenario:
  name: host_driver
