package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/setup/installer"
)

func (a *app) management() *cobra.Command {
	list := a.command("list", "List the management clusters, and how each answers",
		func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := client.All(c.ManagementClusters(ctx))
			return table(a, all, err, "NAME,STATE,CLUSTERS,HOME,SERVER,MESSAGE", func(m client.ManagementCluster) []string {
				return []string{m.Name, stateOfManagement(m), roomOf(m), yesIf(m.Home, "yes"), m.Server, cmp.Or(m.Message, drainOf(m))}
			})
		})
	get := a.command("get NAME", "Show a management cluster", func(ctx context.Context, c *client.Client, args []string) error {
		m, err := c.ManagementCluster(ctx, args[0])
		if err != nil {
			return err
		}
		return a.showManagement(m)
	})
	remove := a.command("remove NAME", "Forget a management cluster that has no clusters. What is installed in it stays",
		func(ctx context.Context, c *client.Client, args []string) error {
			return c.RemoveManagementCluster(ctx, args[0])
		})
	uncordon := a.command("uncordon NAME", "Stop any drain, and let a management cluster take clusters again",
		func(ctx context.Context, c *client.Client, args []string) error {
			return c.UncordonManagementCluster(ctx, args[0])
		})
	cmd := group("management", "Register and drain management clusters", a.managementAdd(), list, get, a.drain(), uncordon, remove)
	cmd.Aliases = nil
	return cmd
}

func stateOfManagement(m client.ManagementCluster) string {
	return string(m.State) + yesIf(m.Drain != nil, ", cordoned")
}

func roomOf(m client.ManagementCluster) string { return fmt.Sprintf("%d/%d", m.Clusters, m.Capacity) }

func drainOf(m client.ManagementCluster) string {
	if m.Drain == nil {
		return ""
	}
	return "drain to " + m.Drain.To + " " + string(m.Drain.State) + yesIf(m.Drain.Message != "", ": "+m.Drain.Message)
}

func (a *app) showManagement(m client.ManagementCluster) error {
	return show(a, m, func(w io.Writer) {
		field(w, "Name", m.Name)
		field(w, "State", stateOfManagement(m), m.Message)
		field(w, "Home", yesIf(m.Home, "yes, it has Slipway's secrets and the pools of hosts"))
		field(w, "Clusters", roomOf(m))
		field(w, "Server", m.Server)
		field(w, "Hosts reach it at", m.HostsURL)
		field(w, "Made as", m.Cluster)
		field(w, "Providers", m.Providers...)
		if field(w, "Drain", strings.TrimPrefix(drainOf(m), "drain ")); m.Drain != nil {
			field(w, "Not moved", m.Drain.Left...)
		}
		field(w, "Warnings", m.Warnings...)
	})
}

func (a *app) managementAdd() *cobra.Command {
	var r client.Registration
	var o installer.Options
	var path string
	installing := installFlags(&o)
	cmd := a.command("add NAME", "Prepare and register a management cluster, or change the settings that you give",
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if r.Organization = yesIf(r.Cluster != "", c.Organization); path != "" {
				file, err := a.readKubeconfig(path)
				if err != nil {
					return err
				}
				if r.Kubeconfig, err = inline(file, o.Context, r.ServiceAccount); err != nil {
					return err
				}
			}
			asked := false
			installing.VisitAll(func(f *pflag.Flag) { asked = asked || f.Changed })
			if asked && r.Kubeconfig+r.Cluster == "" {
				return errors.New("to install providers, also give --kubeconfig or --cluster")
			}
			// Registering comes first, so that nothing is installed in a cluster that is then refused.
			m, err := c.SetManagementCluster(ctx, args[0], r)
			if unprepared := client.Reason(err) == client.ReasonRejected; unprepared || err == nil && asked {
				fmt.Fprintf(a.log, "Installing what %s lacks of cert-manager, Cluster API and the providers.\n", args[0])
				if err = a.prepare(ctx, c, r, o); err == nil {
					m, err = c.SetManagementCluster(ctx, args[0], r)
				}
			}
			if err != nil {
				return err
			}
			return a.showManagement(m)
		})
	flags := cmd.Flags()
	flags.StringVar(&path, "kubeconfig", "", "Its kubeconfig, with the rights of cluster-admin. - is standard input.")
	flags.StringVar(&o.Context, "context", "", "The kubeconfig's context. Default: the current one.")
	flags.BoolVar(&r.ServiceAccount, "service-account", false,
		"Exchange the credential for a ServiceAccount of Slipway's own. An exec plugin is run here, once.")
	flags.StringVar(&r.Cluster, "cluster", "", "In place of a kubeconfig: a cluster that Slipway has made.")
	flags.StringVar(&r.HostsURL, "hosts-url", "", "Where hosts reach its API, as https://HOST:PORT. Default: where Slipway does.")
	flags.IntVar(&r.Capacity, "capacity", 0, "How many clusters it is sized for. New ones go where there is most room. Default: 1000.")
	flags.AddFlagSet(installing)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case flags.Changed("capacity") && r.Capacity == 0:
			return errors.New("--capacity must be at least 1; to keep new clusters out, drain the management cluster")
		case path == "" && r.Cluster == "" && (r.ServiceAccount || o.Context != ""):
			return errors.New("--context and --service-account need --kubeconfig")
		}
		return nil
	}
	for _, flag := range []string{"kubeconfig", "context", "service-account"} {
		cmd.MarkFlagsMutuallyExclusive("cluster", flag)
	}
	return cmd
}

// prepare installs the providers in the cluster of a registration.
func (a *app) prepare(ctx context.Context, c *client.Client, r client.Registration, o installer.Options) error {
	folder, err := os.MkdirTemp("", "slipway")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	data := []byte(r.Kubeconfig)
	if r.Cluster != "" {
		if data, err = c.Kubeconfig(ctx, r.Cluster, client.Admin, 0); err != nil {
			return err
		}
	}
	o.Kubeconfig, o.Context = filepath.Join(folder, "kubeconfig"), ""
	if err := savePrivate(o.Kubeconfig, data); err != nil {
		return err
	}
	_, err = a.installProviders(ctx, o)
	return err
}

func toFlag(cmd *cobra.Command, to *string) *cobra.Command {
	cmd.Flags().StringVar(to, "to", "", "The management cluster to move to. slipway management list shows them.")
	utilruntime.Must(cmd.MarkFlagRequired("to"))
	return cmd
}

func (a *app) move() *cobra.Command {
	var to string
	return toFlag(a.changing("move CLUSTER", "Move a cluster, with its secrets and its hosts, to another management cluster",
		func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
			return c.MoveCluster(ctx, args[0], to, options...)
		}), &to)
}

func (a *app) drain() *cobra.Command {
	var to string
	var noWait bool
	cmd := a.command("drain NAME", "Move all of a management cluster's clusters to another, and Slipway's secrets if it has those",
		func(ctx context.Context, c *client.Client, args []string) error {
			m, err := c.DrainManagementCluster(ctx, args[0], to)
			if err == nil && !noWait {
				m, err = a.followDrain(ctx, c, m)
			}
			switch {
			case err != nil:
				return err
			case m.Drain == nil:
				err = fmt.Errorf("%s has been uncordoned, which stopped the drain", m.Name)
			case m.Drain.State != client.Running && m.Drain.State != client.Succeeded:
				err = errors.New("the " + drainOf(m))
			}
			return errors.Join(err, a.showManagement(m))
		})
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Return once the drain has been started.")
	return toFlag(cmd, &to)
}

func (a *app) followDrain(ctx context.Context, c *client.Client, started client.ManagementCluster) (client.ManagementCluster, error) {
	p, said := progress{log: a.log, began: time.Now()}, ""
	m, err := c.WaitForDrain(ctx, started, func(m client.ManagementCluster, unanswered error) {
		line := fmt.Sprintf("Clusters still in %s: %d", m.Name, m.Clusters)
		if unanswered != nil {
			line = "Waiting for the API to answer again"
		}
		if line != said {
			p.line(time.Now(), line)
		}
		said = line
	})
	if ctx.Err() != nil {
		fmt.Fprintf(a.log, "\nStopped watching. The drain goes on, and slipway management uncordon %s stops it.\n", started.Name)
	}
	return m, err
}
