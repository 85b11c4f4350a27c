---
plugin: gpuops.bringup.nodes
selector: pool=gpu
