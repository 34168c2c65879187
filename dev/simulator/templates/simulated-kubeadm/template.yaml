description: Own hosts whose agents and etcd are simulated, under Cluster API's kubeadm control plane of one
provider: hosts
manifests: [cluster.yaml]
defaultChannel: stable
channels:
  stable: [v1.34.3]
  previous: [v1.33.4]
