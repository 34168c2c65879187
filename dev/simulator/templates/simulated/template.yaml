description: Simulated machines, which are Ready at once and run nothing
provider: simulated
manifests: [cluster.yaml]
defaultChannel: stable
channels:
  stable: [v1.34.3, v1.34.0]
  previous: [v1.33.4, v1.32.9]
deprecated:
  v1.32: It is here only to be upgraded from
