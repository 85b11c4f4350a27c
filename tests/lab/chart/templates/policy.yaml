{{- if and .Values.cdi.nriPluginEnabled (not .Values.cdi.enabled) }}{{ fail "NRI needs cdi.enabled" }}{{ end }}
{{- $spec := deepCopy (omit .Values "nfd" "node-feature-discovery") }}
{{- $_ := set $spec.daemonsets "labels" (dict "helm.sh/chart" (printf "gpu-operator-%s" .Chart.Version)) }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {name: cluster-policy}
spec: {{ toJson $spec }}
{{- with .Values.devicePlugin.config }}
{{- if .create }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .name }}}
data: {{ toJson .data }}
{{- end }}
{{- end }}
