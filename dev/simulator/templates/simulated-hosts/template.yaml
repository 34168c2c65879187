description: Workers on own hosts whose agents are simulated, under a simulated control plane
provider: hosts
manifests: [cluster.yaml]
defaultChannel: stable
channels:
  stable: [v1.34.3]
  previous: [v1.33.4]
