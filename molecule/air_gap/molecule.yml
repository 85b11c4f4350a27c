---
# Nodes with no images and no proxy. A registry that wants a login holds the chart, and only the images that we list.
ansible:
  env:
    ANSIBLE_DIFF_ALWAYS: "true"
    ANSIBLE_LOG_PATH: /run/lab/air_gap.log
