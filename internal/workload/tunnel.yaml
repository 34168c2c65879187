# Apply this in the cluster that Slipway is to import. It holds a credential, and gives Slipway cluster-admin.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{.Account}}
  namespace: kube-system
  labels: { {{.Label}}: {{.ID}} }
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{.Account}}
  labels: { {{.Label}}: {{.ID}} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: {{.Account}} }
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{.Account}}
  namespace: kube-system
  labels: { {{.Label}}: {{.ID}} }
  annotations: {kubernetes.io/service-account.name: {{.Account}} }
stringData:
  tunnel: {{printf "%q" .Settings}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{.Tunnel}}
  namespace: kube-system
  labels: { {{.Label}}: {{.ID}} }
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: slipway-tunnel, {{.Label}}: {{.ID}} }
  template:
    metadata:
      labels: {app.kubernetes.io/name: slipway-tunnel, {{.Label}}: {{.ID}} }
    spec:
      serviceAccountName: {{.Account}}
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: slipway-tunnel} }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tunnel
          image: {{printf "%q" .Image}}
          command: [slipway, tunnel]
          env:
            # If the cluster reaches Slipway through a proxy, add HTTPS_PROXY here.
            - name: SLIPWAY_TUNNEL
              valueFrom: {secretKeyRef: {name: {{.Account}}, key: tunnel} }
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - {name: account, secret: {secretName: {{.Account}} } }
