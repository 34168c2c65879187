#!/bin/sh
# Stands in for flanneld, under the shipped manifest's account and capabilities. It joins the nodes' IPv4
# pod ranges by VXLAN, with a link and a table named as flannel's are, which a wipe must remove.
set -eu
# BusyBox would prefer its own ip, which knows no VXLAN.
ip() { /usr/bin/ip "$@"; }
network=$(sed -n 's/^ *"Network": "\(.*\)",$/\1/p' /etc/kube-flannel/net-conf.json)

# A node's end of the tunnel has its IP address in its MAC address, so nodes need not tell each other.
mac() { echo "$1" | awk -F. '{ printf "0e:00:%02x:%02x:%02x:%02x", $1, $2, $3, $4 }'; }

[ -e /sys/class/net/flannel.1 ] ||
	ip link add flannel.1 address "$(mac "$NODE_IP")" mtu 1450 type vxlan id 1 local "$NODE_IP" dstport 8472 nolearning
ip link set flannel.1 up
nft -f - <<END
table ip flannel-ipv4
flush table ip flannel-ipv4
table ip flannel-ipv4 {
	chain postrouting {
		type nat hook postrouting priority srcnat
		ip saddr $network ip daddr != $network masquerade
	}
}
END

route() {
	while read -r address range; do
		gateway=${range%/*}
		if [ -z "$range" ]; then
			continue
		elif [ "$address" = "$NODE_IP" ]; then
			ip address replace "$gateway/32" dev flannel.1
			echo "FLANNEL_SUBNET=$range" >/run/flannel/subnet.env
		else
			ip neighbour replace "$gateway" lladdr "$(mac "$address")" dev flannel.1
			bridge fdb replace "$(mac "$address")" dev flannel.1 dst "$address"
			ip route replace "$range" via "$gateway" dev flannel.1 onlink
		fi
	done
}

trap exit TERM
while :; do
	kubectl get nodes --watch -o jsonpath='{.status.addresses[?(@.type=="InternalIP")].address} {.spec.podCIDR}{"\n"}' | route &
	wait $!
	sleep 1
done
