{{- $folder := eq .Values.config.git.host "folder" }}
{{- if and $folder (gt (int .Values.worker.replicas) 1) }}
{{- fail "several workers need a git host: set config.git.host to gitea or github" }}
{{- end }}
{{- $gateway := dig "gateway" "url" "" .Values.config }}
{{- range $part, $port := dict "api" 8080 "worker" 9090 }}
{{- $own := index $.Values $part }}
{{- $labels := dict "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/name" "slipway" "app.kubernetes.io/component" $part }}
{{- $volume := and $folder (eq $part "worker") }}
{{- $scheme := ternary "HTTPS" "HTTP" (not (empty $own.tlsSecret)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
spec:
  replicas: {{ $own.replicas }}
  strategy: {type: {{ ternary "Recreate" "RollingUpdate" $volume }}}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
      annotations:
        slipway.dev/settings: {{ list $.Values.config $.Values.defaults | toJson | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $.Release.Name }}-{{ $part }}
      # Kubernetes would otherwise set SLIPWAY_API_PORT and the like.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $labels }}}}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $part }}
          image: {{ required "image is required: build deploy/Dockerfile, and push it where the cluster can pull it" $.Values.image | quote }}
          {{- if eq $part "api" }}
          command: [slipway, serve, "--api-listen=:{{ $port }}"{{ if $own.tlsSecret }}, --api-cert-file=/etc/tls/tls.crt, --api-key-file=/etc/tls/tls.key{{ end }}]
          # It takes requests until every node has stopped sending it any.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- else }}
          command: [slipway-worker, "--worker-listen=:{{ $port }}"]
          {{- end }}
          envFrom:
            - secretRef: {name: {{ required "existingSecret is required: see values.yaml" $.Values.existingSecret | quote }}}
          env:
            - {name: SLIPWAY_CONFIG, value: /etc/slipway/slipway.yaml}
            - {name: SLIPWAY_DEFAULTS, value: /etc/slipway/defaults.yaml}
            - {name: SLIPWAY_NAMESPACE, value: {{ $.Release.Namespace | quote }}}
            {{- if $gateway }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: SLIPWAY_GATEWAY_LISTEN, value: "[$(POD_IP)]:8081"}
            - {name: SLIPWAY_GATEWAY_PROXY_URL, value: "http://{{ $.Release.Name }}-gateway.{{ $.Release.Namespace }}.svc:8081"}
            - {name: SLIPWAY_GATEWAY_IMAGE, value: {{ dig "gateway" "image" $.Values.image $.Values.config | quote }}}
            {{- end }}
            {{- range $.Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $port }}}
          livenessProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}, timeoutSeconds: 5, periodSeconds: 5}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/slipway, readOnly: true}
            {{- if $own.tlsSecret }}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
            {{- end }}
            {{- if $volume }}
            - {name: git, mountPath: /var/lib/slipway}
            {{- end }}
            {{- range $.Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: settings, configMap: {name: {{ $.Release.Name }}-settings}}
        {{- if $own.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote $own.tlsSecret }}}}
        {{- end }}
        {{- if $volume }}
        - {name: git, persistentVolumeClaim: {claimName: {{ $.Release.Name }}-git}}
        {{- end }}
        {{- range $.Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- if gt (int $own.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{ toJson $labels }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ $port }}}]
      from: {{ ternary $.Values.networkPolicy.apiFrom $.Values.networkPolicy.metricsFrom (eq $part "api") | toJson }}
    {{- if and $gateway (eq $part "api") }}
    - ports: [{port: 8081}]
      from: [{namespaceSelector: {}}]
    {{- end }}
  egress: {{ toJson $.Values.networkPolicy.egress }}
{{- end }}
{{- if $.Values.monitoring.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ toJson $.Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  podMetricsEndpoints:
    # A pod's address is not in its certificate.
    - {port: http, scheme: {{ lower $scheme }}, tlsConfig: {insecureSkipVerify: true}}
{{- end }}
{{- end }}
