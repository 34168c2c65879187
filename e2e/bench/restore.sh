# Restores the cluster a on the blank host byhand, with nothing but etcdutl, kubeadm and kubectl. It follows prepare.sh.
# $2 is the snapshot's URL, $3 the cluster's namespace, and $4 etcdutl.
on() { slipway-dev host exec "$1" -- sh -ec "$2"; }
address=$(on byhand 'hostname -I | cut -d " " -f 1')
kubectl -n "$3" patch cluster a --type merge -p '{"spec": {"paused": true}}'
prepare byhand &
on byhand 'cat >/usr/local/bin/etcdutl && chmod +x /usr/local/bin/etcdutl' <"$4"
curl -fsS "$2" | on byhand "cat >/var/tmp/snapshot.db
	etcdutl snapshot restore /var/tmp/snapshot.db --data-dir /var/lib/etcd --bump-revision 1000000000 --mark-compacted \
		--name byhand --initial-cluster byhand=https://$address:2380 --initial-advertise-peer-urls https://$address:2380
	mkdir -p /etc/kubernetes/pki/etcd"
for files in ca:ca.crt:ca.key etcd:etcd/ca.crt:etcd/ca.key proxy:front-proxy-ca.crt:front-proxy-ca.key sa:sa.pub:sa.key; do
	IFS=: read -r secret crt key <<<"$files"
	kubectl -n "$3" get secret "a-$secret" -o jsonpath='{.data.tls\.crt} {.data.tls\.key}{"\n"}' |
		on byhand "cd /etc/kubernetes/pki; read -r crt key; echo \$crt | base64 -d >$crt; echo \$key | base64 -d >$key"
done
wait $!
on byhand 'kubeadm init --kubernetes-version v1.34.3 --pod-network-cidr 10.244.0.0/16 --ignore-preflight-errors all'
on byhand 'cat /etc/kubernetes/admin.conf' >byhand.conf
kubectl --kubeconfig byhand.conf delete node plane
on worker "sed -i.before 's|server: .*|server: https://$address:6443|' /etc/kubernetes/kubelet.conf && systemctl restart kubelet"
kubectl --kubeconfig byhand.conf -n kube-system rollout restart daemonset kube-proxy
