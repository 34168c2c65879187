# Defines prepare, which makes a blank host ready for kubeadm. $1 is the mirror.
mirror=$1
prepare() {
	slipway-dev host exec "$1" -- sh -e >&2 <<END
for binary in kubeadm kubelet; do curl -fsS -o /usr/local/bin/\$binary http://$mirror/release/v1.34.3/bin/linux/\$(dpkg --print-architecture)/\$binary; done
chmod +x /usr/local/bin/kube*
cat >>/etc/containerd/config.toml <<TOML
  sandbox_image = "\$(kubeadm config images list --kubernetes-version v1.34.3 | grep pause)"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_template = "/etc/containerd/bridge.conflist"
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."registry.k8s.io"]
  endpoint = ["http://$mirror"]
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {SystemdCgroup = true}
TOML
echo '{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "{{.PodCIDR}}"}}]}' >/etc/containerd/bridge.conflist
cat >/etc/systemd/system/kubelet.service <<'UNIT'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=/etc/default/kubelet
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --fail-swap-on=false --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS \$KUBELET_EXTRA_ARGS
Restart=always
UNIT
echo 1 >/proc/sys/net/ipv4/ip_forward
systemctl daemon-reload && systemctl restart containerd
END
}
