---
# A GB10 on RKE2, with a host driver, an exporter that was installed as a Rancher App, and values with two mistakes.
# Prometheus cannot reach the node's pods, so the series arrive only with hostNetwork.
scenario:
  name: rke2
