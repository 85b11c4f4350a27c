apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
  labels: {app.kubernetes.io/component: gpu-operator}
spec:
  selector:
    matchLabels: {app: gpu-operator}
  template:
    metadata:
      labels: {app: gpu-operator, app.kubernetes.io/component: gpu-operator}
    spec:
      tolerations: {{ toJson .Values.operator.tolerations }}
      containers:
        - {name: gpu-operator, image: "nvcr.io/nvidia/gpu-operator:lab", command: [gpu-operator]}
{{- if .Values.nfd.enabled }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-node-feature-discovery-worker
spec:
  selector:
    matchLabels: {role: worker}
  template:
    metadata:
      labels: {role: worker, app.kubernetes.io/name: node-feature-discovery}
    spec:
      tolerations: {{ toJson (index .Values "node-feature-discovery").worker.tolerations }}
      containers:
        - {name: worker, image: "registry.k8s.io/nfd/node-feature-discovery:lab", command: [nfd-worker]}
{{- end }}
