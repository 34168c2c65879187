package cluster

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/slipway/slipway/internal/model/document"
)

const maxEtcdEndpoints = 50

func (v *validator) controlPlane(c ControlPlane) {
	if c.Count != nil && !slices.Contains([]int{1, 3, 5}, *c.Count) {
		v.Add("controlPlane.count", "is %d; it must be odd for etcd to have a majority: 1, 3 or 5", *c.Count)
	}
	if _, _, ok := SplitEndpoint(c.Endpoint); c.Endpoint != "" && !ok {
		v.Add("controlPlane.endpoint", "%q must be HOST:PORT, such as api.example.com:6443", c.Endpoint)
	}
	if address, err := netip.ParseAddr(c.FloatingAddress); c.FloatingAddress != "" &&
		(err != nil || !address.IsGlobalUnicast() || address.Zone() != "") {
		v.Add("controlPlane.floatingAddress", "%q must be one IP address, without a port or a prefix length", c.FloatingAddress)
	}
	if c.Endpoint != "" && c.FloatingAddress != "" {
		v.Add("controlPlane.floatingAddress", "cannot be given with endpoint; put a DNS name for it in certSANs")
	}
	if ptr.Deref(c.NodeLocalBalancer, false) && c.Endpoint+c.FloatingAddress != "" {
		v.Add("controlPlane.nodeLocalBalancer", "cannot be given with endpoint or floatingAddress, which do the same job")
	}
	for i, name := range c.CertSANs {
		if !isHost(strings.TrimPrefix(name, "*.")) {
			v.Add(index("controlPlane.certSANs", i), "%q is neither a lower-case DNS name nor an IP address", name)
		}
	}
	v.args("controlPlane.apiServerArgs", c.APIServerArgs)
	v.args("controlPlane.controllerManagerArgs", c.ControllerManagerArgs)
	v.args("controlPlane.schedulerArgs", c.SchedulerArgs)
	v.args("controlPlane.etcdArgs", c.EtcdArgs)
	v.nodes("controlPlane", c.Labels, c.Taints)
	v.hostSelector("controlPlane", c.HostSelector)
	if !Same(c.Etcd, ExternalEtcd{}) {
		v.externalEtcd(c)
	}
}

func (v *validator) externalEtcd(c ControlPlane) {
	const field = "controlPlane.etcd."
	e := c.Etcd
	if len(e.Endpoints) == 0 || len(e.Endpoints) > maxEtcdEndpoints {
		v.Add(field+"endpoints", "must have from 1 to %d addresses, such as https://etcd-1.example:2379", maxEtcdEndpoints)
	}
	for i, endpoint := range e.Endpoints {
		if _, _, ok := SplitEndpoint(strings.TrimPrefix(endpoint, "https://")); !ok || !strings.HasPrefix(endpoint, "https://") {
			v.Add(index(field+"endpoints", i), "must be https://HOST:PORT, such as https://etcd-1.example:2379")
		}
	}
	for name, text := range sorted(map[string]string{"ca": e.CA, "cert": e.Cert}) {
		if _, err := cert.ParseCertsPEM([]byte(text)); err != nil || strings.Contains(text, "PRIVATE KEY") {
			v.Add(field+name, "must be the text of a PEM certificate, with no key")
		}
	}
	if certificates, err := cert.ParseCertsPEM([]byte(e.Cert)); err == nil && certificates[0].IsCA && e.Cert != e.CA {
		v.Add(field+"cert", "is an authority's certificate; are ca and cert the wrong way round?")
	}
	if e.Key.Name == "" {
		v.AddCoded(document.Required, field+"key", "is required, as {secretRef: NAME}; store it with slipway secret set")
	}
	if len(c.EtcdArgs) > 0 {
		v.Add("controlPlane.etcdArgs", "cannot be given with controlPlane.etcd, since the control plane then runs no etcd")
	}
}

// nodes checks the labels and the taints of a role.
func (v *validator) nodes(field string, labels map[string]string, taints []Taint) {
	v.labels(field+".labels", labels)
	for key := range sorted(labels) {
		if ClassifyLabel(key) == ReservedLabel {
			v.Add(field+".labels."+key, "is reserved by Kubernetes; use a domain of your own, or node-role.kubernetes.io")
		}
	}
	for i, taint := range taints {
		at := index(field+".taints", i)
		v.label(at, taint.Key, taint.Value)
		if !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, taint.Effect) {
			v.Add(at+".effect", "must be NoSchedule, PreferNoSchedule or NoExecute")
		} else if slices.ContainsFunc(taints[:i], func(t Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }) {
			v.Add(at, "repeats the key and the effect of an earlier taint, which a node cannot have")
		}
	}
}

func (v *validator) hostSelector(field string, selector map[string]string) {
	if selector != nil && len(selector) == 0 {
		v.Add(field+".hostSelector", "must have at least one label, or be left out")
	}
	v.labels(field+".hostSelector", selector)
}

// SplitEndpoint reads HOST:PORT.
func SplitEndpoint(endpoint string) (string, int, bool) {
	host, text, err := net.SplitHostPort(endpoint)
	port, _ := strconv.Atoi(text)
	return host, port, err == nil && isHost(host) && port > 0 && port < 1<<16
}

func isHost(host string) bool {
	return net.ParseIP(host) != nil || len(validation.IsDNS1123Subdomain(host)) == 0
}

func (v *validator) pools(pools []Pool) {
	if len(pools) > maxPools {
		v.Add("pools", "has %d pools; the most is %d", len(pools), maxPools)
	}
	unique(v, "pools", pools, func(p Pool) string { return p.Name })
	for i, p := range pools {
		field := index("pools", i)
		v.name(field+".name", p.Name, maxPoolName)
		if p.Name == ControlPlaneRole {
			v.Add(field+".name", "%s is the control plane's role; choose another name", p.Name)
		}
		v.poolSize(field, p)
		if p.MaxUnavailable != 0 {
			v.between(field+".maxUnavailable", p.MaxUnavailable, 1, maxPoolSize)
		}
		v.nodes(field, p.Labels, p.Taints)
		v.hostSelector(field, p.HostSelector)
		v.args(field+".kubeletArgs", p.KubeletArgs)
	}
}

func (v *validator) poolSize(field string, p Pool) {
	switch {
	case (p.Min == nil) != (p.Max == nil):
		v.Add(field, "needs both min and max, or neither")
	case p.Min != nil && p.Count != nil:
		v.Add(field+".count", "cannot be given with min and max, which leave the size to the autoscaler")
	case p.Min != nil:
		v.between(field+".min", *p.Min, 0, maxPoolSize)
		v.between(field+".max", *p.Max, max(*p.Min, 1), maxPoolSize)
	case p.Count != nil:
		v.between(field+".count", *p.Count, 0, maxPoolSize)
	}
}

// A LabelClass says who can put a label on a node.
type LabelClass int

// The classes of node labels.
const (
	KubeletLabel  LabelClass = iota // the kubelet, when it registers
	MachineLabel                    // Cluster API, from the Machine
	ReservedLabel                   // neither
)

// ClassifyLabel follows the NodeRestriction admission plugin and Cluster API's label sync.
func ClassifyLabel(key string) LabelClass {
	domain, _, qualified := strings.Cut(key, "/")
	within := func(parents ...string) bool {
		return qualified && slices.ContainsFunc(parents, func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) })
	}
	switch {
	case qualified && domain == "node-role.kubernetes.io" || within("node-restriction.kubernetes.io", "node.cluster.x-k8s.io"):
		return MachineLabel
	case within("kubelet.kubernetes.io", "node.kubernetes.io") || key == "topology.kubernetes.io/zone" ||
		key == "topology.kubernetes.io/region":
		return KubeletLabel
	case within("kubernetes.io", "k8s.io"):
		return ReservedLabel
	}
	return KubeletLabel
}
