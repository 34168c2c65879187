package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	clusterctllog "sigs.k8s.io/cluster-api/cmd/clusterctl/log"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/internal/setup/installer"
)

func (a *app) init() *cobra.Command {
	var o installer.Options
	var export string
	cmd := a.local("init", "Make a Kubernetes cluster a management cluster: cert-manager, Cluster API and providers",
		func(ctx context.Context, _ []string) error {
			if export != "" {
				return deploy.WriteProvider(export)
			}
			providers, err := a.installProviders(ctx, o)
			if err != nil && len(providers) == 0 {
				return err
			}
			return errors.Join(err, show(a, providers, func(w io.Writer) {
				for _, p := range providers {
					row(w, p.Name, p.Version, p.Namespace, map[bool]string{true: "installed", false: "was there"}[p.New])
				}
			}))
		})
	flags := cmd.Flags()
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "The cluster's kubeconfig. Default: $KUBECONFIG, or ~/.kube/config.")
	flags.StringVar(&o.Context, "context", "", "The kubeconfig's context. Default: the current one.")
	flags.AddFlagSet(installFlags(&o))
	flags.StringVar(&export, "export", "", "Install nothing, and write the provider of own hosts into this folder, for clusterctl.")
	return cmd
}

// installFlags are those of each command that prepares a management cluster.
func installFlags(o *installer.Options) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringSliceVarP(&o.Infrastructure, "infrastructure", "i", []string{installer.OwnHosts},
		"Providers, as NAME or NAME:VERSION. slipway is the provider for own hosts.")
	flags.StringVar(&o.Image, "image", "", "Slipway's image, for the provider of own hosts.")
	flags.StringVar(&o.From, "from", "", "Install from this folder, laid out as clusterctl's local repository, and not from the releases.")
	flags.StringVar(&o.Settings, "clusterctl-config", "", "clusterctl's file of providers, images and variables. Default: clusterctl's.")
	flags.DurationVar(&o.Timeout, "timeout", 15*time.Minute, "How long the whole installation may take.")
	return flags
}

func (a *app) installProviders(ctx context.Context, o installer.Options) (_ []installer.Provider, err error) {
	if o.Image == "" && slices.Contains(o.Infrastructure, installer.OwnHosts) {
		return nil, errors.New("give --image, Slipway's image where the cluster can pull it; for clouds alone, name their providers " +
			"with --infrastructure")
	}
	if o.Own, err = os.MkdirTemp("", "slipway"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(o.Own)
	if err := deploy.WriteProvider(o.Own); err != nil {
		return nil, err
	}
	ctrllog.SetLogger(logr.Discard())
	clusterctllog.SetLogger(clusterctllog.NewLogger())
	return installer.Install(ctx, o)
}
