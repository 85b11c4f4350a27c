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
      tolerations: {{ toJson .Values.worker.tolerations }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - {name: worker, image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}", command: [nfd-worker]}
