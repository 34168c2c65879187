//go:build long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stacktest"
)

// harden gives a host what a CIS baseline, a cloud image and Docker leave, all of it lasting through a reboot.
const harden = `
mkdir -p /srv/disk/lost+found /var/lib/etcd
printf '/srv/disk /var/lib/etcd none bind\n/opt /opt none bind,noexec\n' >>/etc/fstab
echo net.ipv4.ip_forward=0 >/etc/sysctl.d/99-cis.conf
printf 'nameserver 127.0.0.1\nsearch site.test\n' >/etc/resolv.conf
printf '. {\n bind 127.0.0.1\n hosts {\n  192.0.2.7 files.site.test\n }\n}\n' >/etc/Corefile
unit() { printf '[Service]\nExecStart=%s\n[Install]\nWantedBy=multi-user.target\n' "$2" >/etc/systemd/system/$1.service; }
unit resolver '/usr/sbin/resolver -conf /etc/Corefile'
unit baseline '/bin/sh -c "/lib/systemd/systemd-sysctl --prefix=/net; iptables -P FORWARD DROP"'
systemctl enable -q --now resolver baseline
mount -a`

func TestLongHardenedHosts(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	const first, second = "hard-1", "hard-2"
	addresses := u.addHosts(first, second)
	for _, host := range []string{first, second} {
		u.Run(`slipway-dev host exec "$1" -- sh -c 'cat >/usr/sbin/resolver && chmod +x /usr/sbin/resolver' <"$2"`,
			host, stacktest.Program(t, programs.CoreDNS))
		u.on(host, harden)
	}
	file := "addons: [{name: local-path}]\ncontrolPlane: {floatingAddress: " + u.floatingAddress() + ",\n" +
		"  labels: {tier: api, node-role.kubernetes.io/api: ''}, taints: [{key: quiet, effect: PreferNoSchedule}]}\n"
	u.create("hard", file)
	u.join("hard", "control-plane", first)
	u.join("hard", "workers", second)
	u.Run(`slipway watch hard`)
	in := u.in("hard")
	assert.Equal(t, "node-role.kubernetes.io/control-plane quiet",
		in.Await(patience, `kubectl get nodes -l tier=api,node-role.kubernetes.io/api -o jsonpath='{.items[0].spec.taints[*].key}'`))
	in.Run(`kubectl apply -f - <<<"$1"`, claim)
	in.checkDNS(first, second)
	in.Await(patience, `kubectl exec writer -- sh -c 'echo kept >/data/file && sync'`)
	assert.Equal(t, "Bound", in.Run(`kubectl get pvc data -o jsonpath={.status.phase}`))

	for _, host := range []string{first, second} {
		u.on(host, `echo renamed-`+host+` >/etc/hostname`)
		u.Run(`slipway-dev host stop "$1" && slipway-dev host start "$1"`, host)
		assert.Equal(t, "renamed-"+host, u.on(host, `hostname`))
	}
	in.Await(patience, `kubectl exec caller -- timeout 5 wget -qO- http://web.default.svc.cluster.local`, "hello")
	in.Await(patience, `kubectl exec caller -- timeout 5 nslookup -type=a files.site.test.`, "192.0.2.7")
	in.Await(patience, `kubectl exec writer -- cat /data/file`, "kept")
	assert.Equal(t, first+"=True "+second+"=True", in.Run(nodeStates))
	assert.Equal(t, "1", u.on(first, `/lib/systemd/systemd-sysctl --prefix=/net; cat /proc/sys/net/ipv4/ip_forward`))
	u.join("hard", "workers", second)
	u.Await(patience, `slipway get hard | grep -E '^Health: +healthy'`)

	u.Write("newer.yaml", "name: hard\nversion: v1.35.0\n"+file)
	assert.Contains(t, u.Fail(`slipway plan -f newer.yaml`),
		"version: the host hard-2 has containerd 1.6.20, but needs containerd 1.7 or later")

	in.Run(`kubectl -n kube-system scale deployment coredns --replicas 0
		kubectl -n kube-flannel delete daemonset flannel --cascade=orphan`)
	// The host keeps its way to Slipway, at an address that it did not join with.
	u.on(second, `echo 1 >/proc/sys/net/ipv4/conf/all/promote_secondaries; old=$(ip -o -4 address show scope global eth0 | awk '{print $4}')
		ip address add ${old%.*}.249/${old#*/} dev eth0; ip address delete $old dev eth0`)
	u.Await(patience, `slipway get hard`, "degraded", "DNS is down: it has no pods",
		"the pod network is unhealthy: DaemonSet/flannel is missing",
		"the host hard-2 failed address", "needs "+addresses[1]+", which the node joined with")

	u.on(second, `ip address add `+addresses[1]+`/24 dev eth0`)
	u.Run(`slipway delete hard --yes`)
	for _, host := range []string{first, second} {
		u.checkLeft(host)
		assert.Equal(t, "lost+found", u.on(host, `ls /var/lib/etcd`))
		assert.Empty(t, u.on(host, `{ iptables-save; ip -o address; find /etc /usr/local; } | grep -iE 'slipway|169.254' || true`))
	}
}
