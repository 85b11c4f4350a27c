apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-dcgm-exporter
  annotations: {{ toJson (.Values.annotations | default dict) }}
spec:
  selector:
    matchLabels: {exporter: {{ .Release.Name }}}
  template:
    metadata:
      labels: {exporter: {{ .Release.Name }}}
    spec:
      containers:
        - {name: exporter, image: "nvcr.io/nvidia/k8s/dcgm-exporter:3.3.5-3.4.0-ubuntu22.04"}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-dcgm-exporter
  labels: {exporter: {{ .Release.Name }}}
spec:
  selector: {exporter: {{ .Release.Name }}}
  ports: [{name: metrics, port: 9400}]
{{- if .Values.dashboard }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}-dashboard}
spec:
  selector:
    matchLabels: {app: dashboard}
  template:
    metadata:
      labels: {app: dashboard}
    spec:
      containers: [{name: dashboard, image: "registry.example.com/pause:3.10"}]
{{- end }}
