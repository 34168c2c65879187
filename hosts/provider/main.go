// Command slipway-provider is the Cluster API infrastructure provider for own hosts. It enrols
// hosts, and hands them to machines. It needs nothing but the management cluster.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management/enrol"
	"github.com/slipway/slipway/internal/platform/version"
)

const (
	finalizer  = enrol.Finalizer
	fieldOwner = client.FieldOwner("slipway-provider")
)

type options struct {
	namespace, health, metrics string
	leaderElect                bool
}

func main() {
	var o options
	flag.StringVar(&o.namespace, "namespace", "slipway-system", "the provider's own namespace, where tombstones are kept")
	flag.StringVar(&o.health, "health-addr", ":9440", "where to serve /healthz and /readyz")
	flag.StringVar(&o.metrics, "metrics-addr", "0", "where to serve /metrics; 0 for nowhere")
	flag.BoolVar(&o.leaderElect, "leader-elect", false, "let only one of several replicas act")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *showVersion {
		fmt.Println("slipway-provider version", version.Version)
		return
	}
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	if err := run(o); err != nil {
		log.Error(err, "slipway-provider stopped")
		os.Exit(1)
	}
}

func run(o options) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), hosts.AddToScheme(scheme)); err != nil {
		return err
	}
	ofClusters, err := labels.Parse(clusterv1.ClusterNameLabel)
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                        scheme,
		HealthProbeBindAddress:        o.health,
		Metrics:                       metrics.Options{BindAddress: o.metrics},
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              "slipway-provider",
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}:        {Label: ofClusters},
			&coordinationv1.Lease{}: {Label: ofClusters},
		}},
	})
	if err != nil {
		return err
	}
	p := provider{Client: manager.GetClient(), live: manager.GetAPIReader(), namespace: o.namespace}
	err = errors.Join(
		approver{p}.register(manager),
		(&hostReconciler{provider: p}).register(manager),
		machineReconciler{p, &sync.Map{}}.register(manager),
		clusterReconciler{p}.register(manager),
		kubeconfigReconciler{p}.register(manager),
		manager.AddHealthzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("ping", healthz.Ping),
	)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
