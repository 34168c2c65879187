description: Your own Debian or Ubuntu hosts, with kubeadm and flannel
provider: hosts
defaultChannel: stable
channels:
  stable: [v1.34.3, v1.34.0]
  previous: [v1.33.4]
deprecated:
  v1.33: Kubernetes ended its support in June 2026
defaults:
  network:
    proxyMode: nftables
  addons:
    - name: cni
      file: flannel.yaml
      namespace: kube-flannel
      beforeNodes: true
