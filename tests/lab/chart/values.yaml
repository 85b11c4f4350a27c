nfd: {enabled: true}
cdi: {enabled: true}
mig: {strategy: single}
daemonsets:
  labels: {}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
operator: {repository: nvcr.io/nvidia, image: gpu-operator, imagePullSecrets: [], runtimeClass: nvidia, tolerations: []}
validator: {repository: nvcr.io/nvidia, image: gpu-operator, imagePullSecrets: []}
driver:
  enabled: true
  repository: nvcr.io/nvidia
  image: driver
  version: "595.91.07"
  imagePullSecrets: []
  env: []
  secretEnv: ""
  certConfig: {name: ""}
  repoConfig: {configMapName: ""}
  usePrecompiled: false
  upgradePolicy: {autoUpgrade: true, gpuPodDeletion: {force: false}}
  manager: {repository: nvcr.io/nvidia/cloud-native, image: k8s-driver-manager, version: lab}
toolkit: {enabled: true, repository: nvcr.io/nvidia/k8s, image: container-toolkit, version: lab, imagePullSecrets: [], env: []}
devicePlugin:
  enabled: true
  repository: nvcr.io/nvidia
  image: k8s-device-plugin
  version: lab
  imagePullSecrets: []
  env: []
  config: {create: false, name: "", default: "", data: {}}
dcgmExporter:
  enabled: true
  repository: nvcr.io/nvidia/k8s
  image: dcgm-exporter
  version: lab
  imagePullSecrets: []
  hostNetwork: false
  serviceMonitor: {enabled: true, additionalLabels: {}, relabelings: []}
gfd: {enabled: true, repository: nvcr.io/nvidia, image: k8s-device-plugin, version: lab, imagePullSecrets: [], env: []}
node-feature-discovery:
  worker:
    tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
