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
      imagePullSecrets: [{{ range .Values.operator.imagePullSecrets }}{name: {{ . }}}, {{ end }}]
      containers:
        - name: gpu-operator
          image: {{ .Values.operator.repository }}/{{ .Values.operator.image }}:{{ .Chart.AppVersion }}
          command: [gpu-operator]
