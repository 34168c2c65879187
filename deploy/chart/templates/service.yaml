apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-api
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ quote .Values.service.type }}
  selector: {app.kubernetes.io/instance: {{ quote .Release.Name }}, app.kubernetes.io/name: slipway, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- if dig "gateway" "url" "" .Values.config }}
---
# Where the workers and Cluster API reach the clusters that have a tunnel.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-gateway
  namespace: {{ .Release.Namespace }}
spec:
  selector: {app.kubernetes.io/instance: {{ quote .Release.Name }}, app.kubernetes.io/name: slipway, app.kubernetes.io/component: api}
  ports:
    - {name: proxy, port: 8081, targetPort: 8081}
{{- end }}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $.Release.Name }}-api
  namespace: {{ $.Release.Namespace }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $.Release.Name }}-api, port: {name: http}}}}
{{- end }}
{{- end }}
