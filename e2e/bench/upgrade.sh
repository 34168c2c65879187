# Upgrades the hosts plane and worker to v1.34.3 by the steps of kubeadm's own guide, with the binaries from the mirror $1.
mirror=$1
on() { slipway-dev host exec "$1" -- sh -ec "$2"; }
install() {
	on "$1" "for binary in $2; do
		curl -fsS -o /usr/local/bin/next http://$mirror/release/v1.34.3/bin/linux/\$(dpkg --print-architecture)/\$binary
		chmod +x /usr/local/bin/next && mv /usr/local/bin/next /usr/local/bin/\$binary
	done"
}
# An API server that has just started refuses some requests. A person would try again.
admin() {
	for _ in $(seq 60); do
		on plane "kubectl --kubeconfig /etc/kubernetes/admin.conf $*" && return
		sleep 1
	done
	return 1
}
upgrade_kubelet() {
	admin drain "$1" --ignore-daemonsets
	install "$1" 'kubelet kubectl'
	on "$1" 'systemctl daemon-reload && systemctl restart kubelet'
	admin uncordon "$1"
}
install plane kubeadm
on plane 'kubeadm upgrade apply v1.34.3 --yes --ignore-preflight-errors SystemVerification,CoreDNSUnsupportedPlugins,CoreDNSMigration'
upgrade_kubelet plane
install worker kubeadm
on worker 'kubeadm upgrade node --ignore-preflight-errors SystemVerification'
upgrade_kubelet worker
