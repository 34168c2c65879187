// Package workload talks to the clusters that Slipway manages.
package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/platform/version"
)

const requestTimeout = 20 * time.Second

// A Cluster is a connection to one. Close it after use.
type Cluster struct {
	*kubernetes.Clientset

	Config kubeconfig.Config
	Guard  dialguard.Guard
	REST   *rest.Config
	HTTP   *http.Client
	// Tunnelled is set where the proxy in Config is the gateway.
	Tunnelled bool
	// servingExpires is the end of the certificate that the API last presented.
	servingExpires atomic.Int64
}

// Connect prepares a connection that dials only what the guard allows.
func Connect(config kubeconfig.Config, guard dialguard.Guard) (*Cluster, error) {
	server, err := url.Parse(config.Cluster.Server)
	if err != nil {
		return nil, err
	}
	if err := guard.CheckHost(server.Hostname()); err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, Guard: guard, REST: config.REST()}
	c.REST.Dial, c.REST.Timeout, c.REST.QPS = guard.Dial, requestTimeout, -1
	c.REST.UserAgent, c.REST.WarningHandler = "slipway/"+version.Version, rest.NoWarnings{}
	if proxy, err := url.Parse(config.Cluster.ProxyURL); err == nil && proxy.Host != "" {
		c.REST.Proxy = http.ProxyURL(proxy)
	}
	c.REST.Wrap(func(next http.RoundTripper) http.RoundTripper { return certificateReader{next, &c.servingExpires} })
	if c.HTTP, err = rest.HTTPClientFor(c.REST); err != nil {
		return nil, err
	}
	c.Clientset, err = kubernetes.NewForConfigAndClient(c.REST, c.HTTP)
	return c, err
}

// Close ends the connection.
func (c *Cluster) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

type certificateReader struct {
	next    http.RoundTripper
	expires *atomic.Int64
}

func (r certificateReader) WrappedRoundTripper() http.RoundTripper { return r.next }

func (r certificateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil && response.TLS != nil && len(response.TLS.PeerCertificates) > 0 {
		r.expires.Store(response.TLS.PeerCertificates[0].NotAfter.Unix())
	}
	return response, err
}

// Version returns that of the API server.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	var info kubeversion.Info
	answer, err := c.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(answer, &info)
	}
	return fmt.Sprintf("%.100s", redact.Text(info.GitVersion)), err
}

// An Inspection is what a cluster says of itself.
type Inspection struct {
	Health resource.Health
	// UID is that of the kube-system namespace, by which one cluster is known under any address.
	UID string
	// Kubelets has each node's version.
	Kubelets map[string]string
}

// Inspect looks at the cluster's API and its nodes.
func (c *Cluster) Inspect(ctx context.Context) (Inspection, error) {
	health := resource.Health{
		State: resource.Healthy, Endpoint: c.Config.Cluster.Server,
		CA: string(c.Config.Cluster.CertificateAuthorityData), CheckedAt: time.Now(),
	}
	system, err := c.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return Inspection{}, err
	}
	running, err := c.Version(ctx)
	if err != nil || system.UID == "" {
		return Inspection{}, cmp.Or(err, errors.New("the server is not a Kubernetes API"))
	}
	nodes, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return Inspection{}, err
	}
	kubelets, oldest := map[string]string{}, running
	var unready, strained []string
	for _, node := range nodes.Items {
		if kubelet := node.Status.NodeInfo.KubeletVersion; kubelet != "" {
			kubelets[node.Name], oldest = kubelet, cluster.OlderVersion(oldest, kubelet)
		}
		if !Ready(&node) {
			unready = append(unready, node.Name)
		}
		for _, c := range node.Status.Conditions {
			if c.Status == corev1.ConditionTrue && slices.Contains(badConditions, c.Type) {
				strained = append(strained, node.Name+" has "+string(c.Type))
			}
		}
	}
	health.Version, health.OldestVersion = running, fmt.Sprintf("%.100s", redact.Text(oldest))
	health.Nodes, health.ReadyNodes = len(nodes.Items), len(nodes.Items)-len(unready)
	if len(unready) > 0 {
		Degrade(&health, "not Ready: "+some(unready))
	}
	if len(strained) > 0 {
		Degrade(&health, some(strained))
	}
	health.CertificatesExpire = time.Unix(c.servingExpires.Load(), 0).UTC()
	if own := c.Config.Expires(); !own.IsZero() && own.Before(health.CertificatesExpire) {
		health.CertificatesExpire = own.UTC()
	}
	return Inspection{Health: health, UID: string(system.UID), Kubelets: kubelets}, nil
}

var badConditions = []corev1.NodeConditionType{
	corev1.NodeNetworkUnavailable, corev1.NodeDiskPressure, corev1.NodeMemoryPressure, corev1.NodePIDPressure,
}

// Degrade adds causes to a cluster's health.
func Degrade(health *resource.Health, causes ...string) {
	for _, cause := range causes {
		health.State, health.Message = resource.Degraded, strings.TrimPrefix(health.Message+"; "+cause, "; ")
	}
}

// some lists the first few of what may be many.
func some(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
