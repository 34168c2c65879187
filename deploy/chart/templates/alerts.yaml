{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec: {{ .Files.Get "alerts.yaml" | fromYaml | toJson }}
{{- end }}
