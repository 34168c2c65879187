apiVersion: apps/v1
kind: Deployment
metadata:
  name: slipway-provider
  namespace: slipway-system
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: slipway-provider}
  template:
    metadata:
      labels: {app.kubernetes.io/name: slipway-provider}
    spec:
      serviceAccountName: slipway-provider
      # For a private registry. If there is no such Secret, the kubelet only warns.
      imagePullSecrets: [{name: slipway-pull}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      containers:
        - name: manager
          image: ${SLIPWAY_IMAGE}
          command: [slipway-provider, --leader-elect, --namespace=$(NAMESPACE), "--metrics-addr=:9090"]
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: health, containerPort: 9440}
            - {name: metrics, containerPort: 9090}
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: health}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
