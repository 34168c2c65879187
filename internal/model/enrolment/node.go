package enrolment

import (
	"net/netip"
	"regexp"
	"slices"

	hosts "github.com/slipway/slipway/hosts/api"
)

// The node-local balancer listens at the same place on every host, so a cluster can have that as an endpoint that never changes.
const (
	BalancerHost     = "localhost"
	BalancerPort     = 7445
	BalancerEndpoint = "localhost:7445"
)

// OIDCAuthorityFile is in a folder that kubeadm mounts into the API server's pod.
const OIDCAuthorityFile = "/etc/kubernetes/pki/oidc-ca.crt"

// IsControlPlane reports whether a host works for a machine of the control plane.
func IsControlPlane(h hosts.SlipwayHost) bool {
	return h.Spec.Role == hosts.ControlPlaneRole && h.Spec.Claim != nil && !h.Spec.Claim.Released
}

// APIServer returns the HOST:PORT of a control-plane host's own API server, or nothing for any other host.
func APIServer(h hosts.SlipwayHost) string {
	address, err := netip.ParseAddr(h.Status.Agent.Address)
	if err != nil || !address.IsGlobalUnicast() || !IsControlPlane(h) {
		return ""
	}
	return netip.AddrPortFrom(address, 6443).String()
}

// APIServers returns those of the hosts that have one, in order.
func APIServers(all []hosts.SlipwayHost) []string {
	var servers []string
	for _, h := range all {
		if server := APIServer(h); server != "" {
			servers = append(servers, server)
		}
	}
	slices.Sort(servers)
	return servers
}

// UpdateAgentHint says how to update an agent that cannot do that by itself.
func UpdateAgentHint(h hosts.SlipwayHost) string {
	return "to update it, run on " + h.Name + " the line from: " + ScopeOfHost(h).JoinHint()
}

var serverLine = regexp.MustCompile(`server: https://(\S+)`)

// ServerOf returns the HOST:PORT in a kubeconfig that kubeadm or Cluster API has written.
func ServerOf(kubeconfig []byte) string {
	if match := serverLine.FindSubmatch(kubeconfig); match != nil {
		return string(match[1])
	}
	return ""
}

// WithServer returns such a kubeconfig with another HOST:PORT.
func WithServer(kubeconfig []byte, server string) []byte {
	return serverLine.ReplaceAllLiteral(kubeconfig, []byte("server: https://"+server))
}
