package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
)

// A Link is the interface that carries the node's traffic.
type Link struct {
	net.Interface
	// Address is the node's own, in the family of the first service range.
	Address netip.Prefix
	// Second is its address in the family of the second range, if there is one.
	Second netip.Prefix
}

// FindLink returns the interface that the settings name, or that of the default route. root is
// the machine's file system.
func FindLink(root fs.FS, settings hosts.HostSettings) (Link, error) {
	name := cmp.Or(settings.Interface, DefaultInterface(root))
	if name == "" {
		return Link{}, errors.New("no default route to tell the interface by")
	}
	found, err := net.InterfaceByName(name)
	if err != nil {
		return Link{}, fmt.Errorf("no interface %s", name)
	}
	if found.Flags&net.FlagUp == 0 {
		return Link{}, fmt.Errorf("%s down", name)
	}
	addresses, err := found.Addrs()
	if err != nil {
		return Link{}, err
	}
	pick := func(serviceRange string) (netip.Prefix, error) {
		ipv6 := strings.Contains(serviceRange, ":")
		for _, a := range addresses {
			prefix, err := netip.ParsePrefix(a.String())
			floating := prefix.IsSingleIP() && prefix.Addr().String() == settings.FloatingAddress
			if err == nil && prefix.Addr().IsGlobalUnicast() && prefix.Addr().Is6() == ipv6 && !floating {
				return prefix, nil
			}
		}
		return netip.Prefix{}, fmt.Errorf("%s without an %s address", name, map[bool]string{false: "IPv4", true: "IPv6"}[ipv6])
	}
	link, ranges := Link{Interface: *found}, append(slices.Clone(settings.ServiceRanges), "")
	if link.Address, err = pick(ranges[0]); err == nil && len(settings.ServiceRanges) > 1 {
		link.Second, err = pick(ranges[1])
	}
	return link, err
}

// DefaultInterface returns the interface of the preferred default route, or nothing.
func DefaultInterface(root fs.FS) string {
	best, lowest := "", 0
	routes, _ := fs.ReadFile(root, "proc/net/route")
	for line := range strings.Lines(string(routes)) {
		// Interface, destination, gateway, flags, references, use, metric, mask.
		if f := strings.Fields(line); len(f) > 7 && f[1] == "00000000" && f[7] == "00000000" {
			if metric, _ := strconv.Atoi(f[6]); best == "" || metric < lowest {
				best, lowest = f[0], metric
			}
		}
	}
	routes, _ = fs.ReadFile(root, "proc/net/ipv6_route")
	for line := range strings.Lines(string(routes)) {
		// Destination and prefix length come first, and the interface last.
		if f := strings.Fields(line); best == "" && len(f) == 10 && f[1] == "00" && f[9] != "lo" {
			best = f[9]
		}
	}
	return best
}

// NodeIPs returns the value of the kubelet's --node-ip.
func (l Link) NodeIPs() string {
	if l.Second.IsValid() {
		return l.Address.Addr().String() + "," + l.Second.Addr().String()
	}
	return l.Address.Addr().String()
}
