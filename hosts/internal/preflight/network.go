package preflight

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/dnsrelay"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/internal/model/enrolment"
)

func (h Host) checkRoute(context.Context) hosts.CheckResult {
	const needed = "a default route"
	if name := node.DefaultInterface(h.root); name != "" {
		return outcomeOf(true, hosts.Pass, "a default route on "+name, needed, "")
	}
	return outcomeOf(false, hosts.Fail, "no default route", needed, "add one; Services need it even where it leads nowhere")
}

func (h Host) checkInterface(context.Context) hosts.CheckResult {
	const needed = "an interface that is up and has an address"
	link, err := node.FindLink(h.root, h.Settings)
	if err != nil {
		return outcomeOf(false, hosts.Fail, err.Error(), needed, "bring it up, or name another in hosts.interface")
	}
	found := fmt.Sprintf("%s with %s", link.Name, link.Address)
	if floating, err := netip.ParseAddr(h.Settings.FloatingAddress); err == nil && h.controlPlane() {
		return outcomeOf(link.Address.Contains(floating) && link.Address.Addr() != floating, hosts.Fail, found,
			"another address on the network of "+floating.String(),
			"choose a free floating address on that network, or another hosts.interface")
	}
	return outcomeOf(true, hosts.Pass, found, needed, "")
}

func (h Host) checkAddress(ctx context.Context) hosts.CheckResult {
	link, err := node.FindLink(h.root, h.Settings)
	if err != nil {
		return hosts.CheckResult{Outcome: hosts.Skipped, Found: "no address to check"}
	}
	address := link.Address.Addr()
	if h.InUse {
		return h.checkJoinedAddresses(address)
	}
	// Cloud instances have leases too, so this only warns, and only where a new address does the most harm.
	result, leased := h.evaluateAddress(address), h.output(ctx, "ip", "-oneline", "address", "show", "dev", link.Name, "dynamic")
	if result.Outcome == hosts.Pass && h.controlPlane() && strings.Contains(leased, " "+address.String()+"/") {
		return outcomeOf(false, hosts.Warn, address.String()+" on a lease",
			"an address that never changes", "reserve it in DHCP, or make it static")
	}
	return result
}

// checkJoinedAddresses fails once a node has lost an address that its certificates, etcd and the other nodes know it by.
func (h Host) checkJoinedAddresses(now netip.Addr) hosts.CheckResult {
	have, _ := net.InterfaceAddrs()
	for _, joined := range node.JoinedAddresses(h.root) {
		if !slices.ContainsFunc(have, func(a net.Addr) bool { return strings.HasPrefix(a.String(), joined+"/") }) {
			return outcomeOf(false, hosts.Fail, now.String(), joined+", which the node joined with",
				"give the host that address again and reserve it in DHCP, or remove the host and let it join again")
		}
	}
	return outcomeOf(true, hosts.Pass, now.String(), "the address that the node joined with", "")
}

// rootQuery asks for the root's name servers, which any resolver answers or refuses at once.
var rootQuery = []byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1}

// checkDNS only warns of a resolver that is silent, because the cluster's own names resolve in any case.
func (h Host) checkDNS(ctx context.Context) hosts.CheckResult {
	const needed = "a resolver for the names outside the cluster"
	resolver := node.FindResolver(h.root)
	if !resolver.Loopback.IsValid() {
		return outcomeOf(true, hosts.Pass, "the resolvers in "+cmp.Or(resolver.File, "/etc/resolv.conf"), needed, "")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := dnsrelay.Exchange(ctx, net.JoinHostPort(resolver.Loopback.String(), "53"), rootQuery); err != nil {
		return outcomeOf(false, hosts.Warn, "no answer from the resolver at "+resolver.Loopback.String(), needed,
			"start it, or name another in /etc/resolv.conf; until then, pods resolve only the cluster's names")
	}
	if h.InUse && strings.TrimSpace(h.output(ctx, "systemctl", "is-active", "slipway-dns")) == "activating" {
		return outcomeOf(false, hosts.Fail, "a relay to "+resolver.Loopback.String()+" that does not start", needed,
			"have the resolver listen on loopback only; journalctl -u slipway-dns says more")
	}
	return outcomeOf(true, hosts.Pass, resolver.Loopback.String()+", which pods reach through a relay", needed, "")
}

func (h Host) evaluateAddress(address netip.Addr) hosts.CheckResult {
	const needed = "an address outside the pod and service ranges"
	for _, network := range []struct {
		field  string
		ranges []string
	}{{"pods", h.Settings.PodRanges}, {"services", h.Settings.ServiceRanges}} {
		for _, text := range network.ranges {
			if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Contains(address) {
				return outcomeOf(false, hosts.Fail, fmt.Sprintf("%s inside network.%s %s", address, network.field, prefix), needed,
					"choose another range in the cluster file")
			}
		}
	}
	return outcomeOf(true, hosts.Pass, address.String(), needed, "")
}

// ports returns the TCP ports that the host's role listens on.
func (h Host) ports() []int {
	ports := []int{10248, 10249, 10250, 10256}
	if h.controlPlane() {
		ports = append(ports, 2379, 2380, 2381, 6443, 10257, 10259)
	}
	if h.Settings.NodeLocalBalancer {
		ports = append(ports, enrolment.BalancerPort)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(ports, h.Settings.Preflight.Ports...))))
}

func (h Host) checkPorts(ctx context.Context) hosts.CheckResult {
	var taken []int
	for _, port := range h.ports() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(port))
		if err != nil {
			taken = append(taken, port)
			continue
		}
		_ = listener.Close()
	}
	if len(taken) > 0 {
		return outcomeOf(false, hosts.Fail, "port "+list(taken)+" in use", "it free", "stop what listens there; ss -tlnp names it")
	}
	return outcomeOf(true, hosts.Pass, "all free", "TCP "+list(h.ports())+" free", "")
}

var dropPolicy = regexp.MustCompile(`hook (input|forward) .*policy drop`)

// checkFirewall only warns, because a firewall's rules cannot be evaluated from inside the host.
func (h Host) checkFirewall(ctx context.Context) hosts.CheckResult {
	open := "TCP 10250"
	if h.controlPlane() {
		open = "TCP 2379, 2380, 6443, 10250"
	}
	if h.Settings.BridgeNetwork {
		open += " and UDP 8472"
	}
	if h.controlPlane() && h.Settings.FloatingAddress != "" {
		open += " and VRRP"
	}
	if node.FindResolver(h.root).Loopback.IsValid() {
		open += ", and port 53 from pods"
	}
	var found string
	switch rules := h.output(ctx, "nft", "list", "chains"); {
	case h.setting("etc/ufw/ufw.conf", "ENABLED") == "yes":
		found = "ufw is on"
	case h.has("run/firewalld.pid") || h.has("run/firewalld"):
		found = "firewalld is on"
	case dropPolicy.MatchString(rules):
		found = "nftables drops incoming or forwarded traffic by default"
	default:
		return outcomeOf(true, hosts.Pass, "no firewall", open+" open", "")
	}
	return outcomeOf(false, hosts.Warn, found, open+" open", "allow those from the other hosts, and forwarded pod traffic")
}

func list(ports []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ports), "[]"), " ", ", ")
}
