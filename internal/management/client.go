// Package management is Slipway's side of a management cluster: Cluster API's objects, hosts, tokens
// and every credential.
package management

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/platform/version"
)

// A Client is a management cluster, by subject. It always asks the API server, where a Watcher answers from memory.
type Client struct {
	Manifests      Manifests
	Clusters       Clusters
	Namespaces     Namespaces
	Hosts          Hosts
	Enrolment      Enrolment
	ClusterSecrets ClusterSecrets
	Kubeconfigs    Kubeconfigs
	Diagnostics    Diagnostics
	Gateway        Gateway
	Providers      Providers

	// Kube and Clientset are for the checks of an installation, which belong to no subject.
	Kube      client.Client
	Clientset *kubernetes.Clientset
	// Namespace is Slipway's own.
	Namespace string

	conn conn
}

// Home is the subjects that only one of an installation's management clusters has: all that belongs to no cluster.
type Home struct {
	Secrets       Secrets
	Imports       Imports
	Registrations Registrations
	// Enrolment and Gateway are for the pools.
	HostPools HostPools
	Enrolment Enrolment
	Gateway   Gateway
}

// Settings are what a client must know besides its connection.
type Settings struct {
	// Namespace is Slipway's own.
	Namespace string
	Gateway   config.Gateway
	// Server returns where hosts reach the management cluster directly. Default: where the client does.
	Server func(context.Context) (hosts.Server, error)
}

// A conn is what the subjects share.
type conn struct {
	kube client.Client
	// reader is kube, or in a Watcher, its informers.
	reader    client.Reader
	config    *rest.Config
	clientset *kubernetes.Clientset
	namespace string
	server    func(context.Context) (hosts.Server, error)
}

// Connect prepares clients, and makes no request yet.
func Connect(config *rest.Config, settings Settings) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), hosts.AddToScheme(scheme),
		bootstrapv1.AddToScheme(scheme), controlplanev1.AddToScheme(scheme), clusterctlv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c := conn{config: rest.CopyConfig(config), namespace: settings.Namespace, server: settings.Server}
	if c.server == nil {
		c.server = func(context.Context) (hosts.Server, error) { return ServerOf(config, "") }
	}
	// The API server's own priority and fairness does the limiting.
	c.config.QPS, c.config.UserAgent, c.config.WarningHandler = -1, "slipway/"+version.Version, rest.NoWarnings{}
	var err error
	if c.kube, err = client.New(c.config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	if c.clientset, err = kubernetes.NewForConfig(c.config); err != nil {
		return nil, err
	}
	c.reader = c.kube
	return &Client{
		Manifests: Manifests{c}, Clusters: Clusters{c}, Namespaces: Namespaces{c}, Hosts: Hosts{c},
		Enrolment: Enrolment{c}, ClusterSecrets: ClusterSecrets{c}, Kubeconfigs: Kubeconfigs{c}, Diagnostics: Diagnostics{c},
		Gateway: Gateway{c, settings.Gateway}, Providers: Providers{c},
		Kube: c.kube, Clientset: c.clientset, Namespace: c.namespace, conn: c,
	}, nil
}

// AsHome returns the subjects of the home.
func (m *Client) AsHome() Home {
	c := m.conn
	return Home{Secrets{c}, Imports{c}, Registrations{c}, HostPools{c}, m.Enrolment, m.Gateway}
}

// REST returns how Slipway connects.
func (m *Client) REST() *rest.Config { return rest.CopyConfig(m.conn.config) }

// Ping checks that the API server answers.
func (m *Client) Ping(ctx context.Context) error {
	return m.Clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

// ignoreAbsent makes success of an object, or a whole kind, that is not there.
func ignoreAbsent(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

// listKind returns the metadata of a kind's objects, or none if the kind is not served.
func (m conn) listKind(ctx context.Context, kind schema.GroupKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	mapping, err := m.kube.RESTMapper().RESTMapping(kind)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	err = m.kube.List(ctx, &list, options...)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(mapping.GroupVersionKind)
	}
	return list.Items, err
}

func (m conn) mergePatch(ctx context.Context, object client.Object, format string, args ...any) error {
	return ignoreAbsent(m.kube.Patch(ctx, object,
		client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)), client.FieldOwner("slipway-control")))
}
