{{- if and .Values.cdi.nriPluginEnabled (not .Values.cdi.enabled) }}
{{ fail "NRI needs CDI" }}
{{- end }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
  labels: {helm.sh/chart: gpu-operator-{{ .Chart.Version }}}
spec:
  operator:
    runtimeClass: {{ .Values.operator.runtimeClass }}
  cdi:
    enabled: {{ .Values.cdi.enabled }}
  mig:
    strategy: {{ .Values.mig.strategy }}
  daemonsets:
    labels: {{ merge (dict "helm.sh/chart" (print "gpu-operator-" .Chart.Version)) .Values.daemonsets.labels | toJson }}
    tolerations: {{ toJson .Values.daemonsets.tolerations }}
  validator:
    repository: {{ .Values.validator.repository }}
    image: {{ .Values.validator.image }}
    version: {{ .Values.validator.version | default .Chart.AppVersion | quote }}
    imagePullSecrets: {{ toJson .Values.validator.imagePullSecrets }}
  {{- with .Values.driver }}
  driver:
    enabled: {{ .enabled }}
    repository: {{ .repository }}
    image: {{ .image }}
    version: {{ quote .version }}
    imagePullSecrets: {{ toJson .imagePullSecrets }}
    usePrecompiled: {{ .usePrecompiled }}
    env: {{ toJson .env }}
    secretEnv: {{ quote .secretEnv }}
    certConfig: {{ toJson .certConfig }}
    repoConfig: {{ toJson .repoConfig }}
    manager: {{ toJson .manager }}
    upgradePolicy:
      autoUpgrade: {{ .upgradePolicy.autoUpgrade }}
      podDeletion:
        force: {{ $.Values.driver.upgradePolicy.gpuPodDeletion.force }}
  {{- end }}
  toolkit: {{ toJson .Values.toolkit }}
  gfd: {{ toJson .Values.gfd }}
  dcgmExporter: {{ toJson .Values.dcgmExporter }}
  {{- $plugin := .Values.devicePlugin }}
  devicePlugin:
    enabled: {{ $plugin.enabled }}
    repository: {{ $plugin.repository }}
    image: {{ $plugin.image }}
    version: {{ $plugin.version }}
    imagePullSecrets: {{ toJson $plugin.imagePullSecrets }}
    env: {{ toJson $plugin.env }}
    config:
      name: {{ quote $plugin.config.name }}
      default: {{ quote $plugin.config.default }}
{{- with .Values.devicePlugin.config }}
{{- if .create }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .name }}}
data: {{ toJson .data }}
{{- end }}
{{- end }}
