nfd: {enabled: true}
cdi: {enabled: true}
mig: {strategy: single}
daemonsets:
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
operator: {runtimeClass: nvidia, tolerations: []}
validator: {repository: nvcr.io/nvidia, image: gpu-operator, version: lab}
driver:
  enabled: true
  repository: nvcr.io/nvidia
  image: driver
  version: "595.91.07"
  env: []
  secretEnv: ""
  certConfig: {name: ""}
  upgradePolicy: {autoUpgrade: true}
  manager: {repository: nvcr.io/nvidia/cloud-native, image: k8s-driver-manager, version: lab}
toolkit: {enabled: true, repository: nvcr.io/nvidia/k8s, image: container-toolkit, version: lab, env: []}
devicePlugin:
  enabled: true
  repository: nvcr.io/nvidia
  image: k8s-device-plugin
  version: lab
  env: []
  config: {create: false, name: "", default: "", data: {}}
dcgmExporter:
  enabled: true
  repository: nvcr.io/nvidia/k8s
  image: dcgm-exporter
  version: lab
  hostNetwork: false
  serviceMonitor: {enabled: true, additionalLabels: {}}
gfd: {enabled: true, repository: nvcr.io/nvidia, image: k8s-device-plugin, version: lab}
node-feature-discovery:
  worker:
    tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
