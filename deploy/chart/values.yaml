# Slipway's image, built from deploy/Dockerfile. Required.
image: ""
imagePullSecrets: []

# A Secret in the release's namespace, whose keys become variables. Required. It has
# SLIPWAY_DATABASE_URL and SLIPWAY_API_OPERATOR_TOKEN, and may have SLIPWAY_GIT_TOKEN and
# SLIPWAY_TEMPORAL_API_KEY.
existingSecret: ""

# The settings of docs/reference/configuration.md. The chart sets namespace, defaults and what to listen on.
# With gateway.url, it also sets up the rest of the gateway.
config:
  temporal:
    address: temporal-frontend.temporal:7233
  git:
    host: folder

# The installation's defaults for cluster files.
defaults: {}

# More API groups that your templates' objects are of.
extraAPIGroups: []

api:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # A kubernetes.io/tls Secret to serve with.
  tlsSecret: ""

worker:
  # More than one needs gitea or github as config.git.host.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# The volume of the repositories, where config.git.host is folder. It outlasts the release.
persistence:
  size: 5Gi
  storageClass: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  # With a host, there is an Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the API, and who the workers' metrics. Default: anyone.
  apiFrom: []
  metricsFrom: []
  # Where the pods may connect to. Default: anywhere, since imported clusters can be anywhere.
  egress: [{}]

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus operator.
  enabled: false
  labels: {}

# For both Deployments: certificates for Temporal or PostgreSQL, say, or a folder of templates or backups.
extraVolumes: []
extraVolumeMounts: []
extraEnv: []
nodeSelector: {}
tolerations: []
