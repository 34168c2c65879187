// Package simulator is a Cluster API provider whose clusters, control planes and machines are
// there as soon as they are asked for. Each cluster's API is a stand-in. It can also play the agents
// of own hosts. With it, tests and benchmarks have hundreds of clusters on one machine.
package simulator

import (
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway/slipway/dev/simulator/api"
	"github.com/slipway/slipway/dev/simulator/standin"
	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/kubeconfig"
)

//go:embed templates
var files embed.FS

// Templates returns the stack templates that use the simulator.
func Templates() fs.FS {
	templates, _ := fs.Sub(files, "templates")
	return templates
}

// Options say where the stand-ins are served.
type Options struct {
	// Address is HOST:PORT for them, and Health for /readyz.
	Address, Health string
	Certificate     tls.Certificate
	CA              []byte
}

// Kubeconfig returns that of the stand-in with a key. A cluster's key is its namespace. Any other
// key gives a cluster that Slipway can import.
func Kubeconfig(address string, ca []byte, key string) ([]byte, error) {
	return kubeconfig.Config{
		Cluster: clientcmdapi.Cluster{Server: "https://" + address + "/" + key, CertificateAuthorityData: ca},
		User:    clientcmdapi.AuthInfo{Token: standin.Token(key)},
	}.YAML(key)
}

type simulator struct {
	client.Client
	Options

	live    client.Reader
	apis    *standin.Server
	tunnels *tunnels
}

// Run runs the provider against a management cluster, until ctx ends.
func Run(ctx context.Context, management *rest.Config, o Options) error {
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme),
		clusterv1.AddToScheme(scheme), hosts.AddToScheme(scheme), api.AddToScheme(scheme))
	if err != nil {
		return err
	}
	management.QPS = -1
	manager, err := ctrl.NewManager(management, ctrl.Options{
		Scheme: scheme, HealthProbeBindAddress: o.Health, Metrics: metrics.Options{BindAddress: "0"},
		Controller: config.Controller{MaxConcurrentReconciles: 8},
	})
	if err != nil {
		return err
	}
	s := simulator{Client: manager.GetClient(), Options: o, live: manager.GetAPIReader(), apis: &standin.Server{}, tunnels: newTunnels(ctx)}
	server := &http.Server{
		Addr: o.Address, Handler: s.apis, TLSConfig: &tls.Config{Certificates: []tls.Certificate{o.Certificate}},
		ReadHeaderTimeout: time.Minute,
	}
	defer server.Close()
	go func() { _ = server.ListenAndServeTLS("", "") }()

	controller := func(object client.Object) *ctrl.Builder { return ctrl.NewControllerManagedBy(manager).For(object) }
	err = errors.Join(
		controller(&api.SimulatedCluster{}).Complete(reconciler(s, s.reconcileCluster)),
		controller(&api.SimulatedControlPlane{}).Owns(&clusterv1.Machine{}).Complete(reconciler(s, s.reconcileControlPlane)),
		controller(&api.SimulatedMachine{}).Complete(reconciler(s, s.reconcileMachine)),
		controller(&hosts.SlipwayHost{}).Complete(reconciler(s, s.reconcileHost)),
		manager.AddReadyzCheck("ping", func(*http.Request) error { return nil }))
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

func reconciler[T client.Object](s simulator, do func(context.Context, T) error) reconcile.Reconciler {
	return reconcile.AsReconciler(s.Client, objectReconciler[T](do))
}

// An objectReconciler looks again soon after a lost race, or for what the cache does not show yet.
type objectReconciler[T client.Object] func(context.Context, T) error

func (do objectReconciler[T]) Reconcile(ctx context.Context, object T) (ctrl.Result, error) {
	err := do(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	return ctrl.Result{}, err
}

// reconcileCluster writes the kubeconfig first. Cluster API looks for it as soon as the
// infrastructure is there, and if it is missing, not again for 30 seconds.
func (s simulator) reconcileCluster(ctx context.Context, c *api.SimulatedCluster) error {
	if c.Status.Initialization.Provisioned {
		return nil
	}
	if err := s.publishKubeconfig(ctx, c); err != nil {
		return err
	}
	before := c.DeepCopy()
	c.Status.Initialization.Provisioned = true
	return s.Status().Patch(ctx, c, client.MergeFrom(before))
}

// publishKubeconfig takes an object that has its cluster's name.
func (s simulator) publishKubeconfig(ctx context.Context, owner client.Object) error {
	value, err := Kubeconfig(s.Address, s.CA, owner.GetNamespace())
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Name: owner.GetName() + "-kubeconfig",
			Labels: map[string]string{clusterv1.ClusterNameLabel: owner.GetName()},
		},
		// It lacks Cluster API's type, so that a kubeadm control plane does not try to renew it.
		Data: map[string][]byte{"value": value},
	}
	if err := errors.Join(err, controllerutil.SetOwnerReference(owner, secret, s.Scheme())); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(s.Create(ctx, secret))
}
