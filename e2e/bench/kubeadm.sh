# Makes a cluster of the hosts plane and worker with nothing but kubeadm, and prints its kubeconfig.
# It follows prepare.sh. Both hosts are prepared at once, and the worker joins as soon as init has ended.
prepare worker &
prepare plane
wait $!
join=$(slipway-dev host exec plane -- kubeadm init --kubernetes-version v1.34.3 --pod-network-cidr 10.244.0.0/16 --ignore-preflight-errors all | tail -n 2)
slipway-dev host exec worker -- sh -c "$join --ignore-preflight-errors all" >&2
slipway-dev host exec plane -- cat /etc/kubernetes/admin.conf
