apiVersion: v2
name: gpu-operator
description: The lab's stand-in for NVIDIA's chart, with the keys that the tests use.
version: v26.7.0
appVersion: v26.7.0
