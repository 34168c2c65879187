// Package simulator is a Cluster API provider whose clusters, control planes and machines are
// there as soon as they are asked for. Each cluster's API is a stand-in. It can also play the agents
// of own hosts. With it, tests and benchmarks have hundreds of clusters on one machine.
package simulator

import (
	"cmp"
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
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
	// Kubeconfigs returns those of the management clusters to serve now. A cluster keeps its stand-in when it moves among them.
	Kubeconfigs func() []string
}

// Kubeconfig returns that of the stand-in with a key. A cluster's is from Key. Any other
// key gives a cluster that Slipway can import.
func Kubeconfig(address string, ca []byte, key string) ([]byte, error) {
	return kubeconfig.Config{
		Cluster: clientcmdapi.Cluster{Server: "https://" + address + "/" + key, CertificateAuthorityData: ca},
		User:    clientcmdapi.AuthInfo{Token: standin.Token(key)},
	}.YAML(key)
}

// Key returns that of a cluster's stand-in. It is the cluster's namespace, if that is one of Slipway's, and so has no other.
func Key(namespace, cluster string) string {
	if strings.HasPrefix(namespace, "slipway-") {
		return namespace
	}
	return namespace + "." + cluster
}

// clusterOf names the cluster of a provider's object. Until that has the label, it must have the cluster's name.
func clusterOf(o client.Object) string {
	return cmp.Or(o.GetLabels()[clusterv1.ClusterNameLabel], o.GetName())
}

func (s simulator) standIn(o client.Object) *standin.Cluster {
	return s.apis.Cluster(Key(o.GetNamespace(), clusterOf(o)))
}

type simulator struct {
	client.Client
	Options

	live    client.Reader
	apis    *standin.Server
	tunnels *tunnels
}

// Run runs the provider until ctx ends.
func Run(ctx context.Context, o Options) error {
	s := simulator{Options: o, apis: &standin.Server{}, tunnels: newTunnels(ctx)}
	server := &http.Server{
		Addr: o.Address, Handler: s.apis, TLSConfig: &tls.Config{Certificates: []tls.Certificate{o.Certificate}},
		ReadHeaderTimeout: time.Minute,
	}
	health := &http.Server{Addr: o.Health, Handler: healthz.CheckHandler{Checker: healthz.Ping}, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.ListenAndServeTLS("", "") }()
	go func() { _ = health.ListenAndServe() }()

	served := map[string]context.CancelFunc{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		wanted := o.Kubeconfigs()
		for kubeconfig, stop := range served {
			if !slices.Contains(wanted, kubeconfig) {
				stop()
				delete(served, kubeconfig)
			}
		}
		for _, kubeconfig := range wanted {
			if served[kubeconfig] == nil {
				var serving context.Context
				serving, served[kubeconfig] = context.WithCancel(ctx)
				go wait.UntilWithContext(serving, func(ctx context.Context) {
					utilruntime.HandleError(s.serve(ctx, []byte(kubeconfig)))
				}, time.Second)
			}
		}
	}, 500*time.Millisecond)
	return errors.Join(server.Close(), health.Close())
}

// serve runs the controllers for one management cluster.
func (s simulator) serve(ctx context.Context, kubeconfig []byte) error {
	management, configErr := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	scheme := runtime.NewScheme()
	err := errors.Join(configErr, corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme),
		clusterv1.AddToScheme(scheme), hosts.AddToScheme(scheme), api.AddToScheme(scheme))
	if err != nil {
		return err
	}
	management.QPS = -1
	manager, err := ctrl.NewManager(management, ctrl.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"},
		Controller: config.Controller{MaxConcurrentReconciles: 8, SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	s.Client, s.live = manager.GetClient(), manager.GetAPIReader()
	controller := func(object client.Object) *ctrl.Builder { return ctrl.NewControllerManagedBy(manager).For(object) }
	err = errors.Join(
		controller(&api.SimulatedCluster{}).Complete(reconciler(s, s.reconcileCluster)),
		controller(&api.SimulatedControlPlane{}).Owns(&clusterv1.Machine{}).Complete(reconciler(s, s.reconcileControlPlane)),
		controller(&api.SimulatedMachine{}).Complete(reconciler(s, s.reconcileMachine)),
		controller(&hosts.SlipwayHost{}).Complete(reconcile.AsReconciler(s.Client, objectReconciler[*hosts.SlipwayHost](s.reconcileHost))))
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

var errPaused = errors.New("the cluster is paused")

// reconciler leaves alone the objects of a cluster that is paused, as every provider must.
func reconciler[T client.Object](s simulator, do func(context.Context, T) error) reconcile.Reconciler {
	return reconcile.AsReconciler(s.Client, objectReconciler[T](func(ctx context.Context, object T) error {
		c, key := &clusterv1.Cluster{}, client.ObjectKey{Namespace: object.GetNamespace(), Name: clusterOf(object)}
		if err := s.Get(ctx, key, c); apierrors.IsNotFound(err) && len(object.GetOwnerReferences()) > 0 {
			// The cache may not show a Cluster that has just been moved here.
			_ = s.live.Get(ctx, key, c)
		}
		if ptr.Deref(c.Spec.Paused, false) {
			return errPaused
		}
		return do(ctx, object)
	}))
}

// An objectReconciler looks again soon after a lost race, or for what the cache does not show yet.
type objectReconciler[T client.Object] func(context.Context, T) error

func (do objectReconciler[T]) Reconcile(ctx context.Context, object T) (ctrl.Result, error) {
	err := do(ctx, object)
	if errors.Is(err, errPaused) {
		return ctrl.Result{RequeueAfter: 500 * time.Millisecond}, nil
	} else if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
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

func (s simulator) publishKubeconfig(ctx context.Context, owner client.Object) error {
	value, err := Kubeconfig(s.Address, s.CA, Key(owner.GetNamespace(), clusterOf(owner)))
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Name: clusterOf(owner) + "-kubeconfig",
			Labels: map[string]string{clusterv1.ClusterNameLabel: clusterOf(owner)},
		},
		// It lacks Cluster API's type, so that a kubeadm control plane does not try to renew it.
		Data: map[string][]byte{"value": value},
	}
	if err := errors.Join(err, controllerutil.SetOwnerReference(owner, secret, s.Scheme())); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(s.Create(ctx, secret))
}
