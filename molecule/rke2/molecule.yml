---
# A GB10 on RKE2, with a host driver, an exporter that was installed as a Rancher App, and values with two mistakes.
scenario:
  name: rke2
