package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

func (a *app) list() *cobra.Command {
	var filter client.Filter
	cmd := a.command("list", "List clusters", func(ctx context.Context, c *client.Client, _ []string) error {
		clusters, err := client.All(c.Clusters(ctx, filter))
		placed := slices.ContainsFunc(clusters, func(c client.Cluster) bool { return managementOf(c) != "" })
		warned := slices.ContainsFunc(clusters, func(c client.Cluster) bool { return endOfLifeOf(c) != "" })
		named := slices.ContainsFunc(clusters, func(c client.Cluster) bool { return c.DisplayName != "" })
		header := "NAME,STATUS,HEALTH,VERSION,NODES,TEMPLATE,AGE" +
			yesIf(placed, ",MANAGEMENT CLUSTER") + yesIf(warned, ",WARNING") + yesIf(named, ",DISPLAY NAME")
		return table(a, clusters, err, header, func(c client.Cluster) []string {
			cells := []string{
				yesIf(filter.AllOrganizations, c.Organization+"/") + c.Name, statusOf(c),
				stateOf(c.Health) + yesIf(len(c.Health.Drift) > 0, ", drifted") + backupTroubleOf(c),
				versionOf(c), nodesOf(c), cmp.Or(c.Template, "(imported)"), ago(c.CreatedAt),
			}
			if placed {
				cells = append(cells, c.ManagementCluster)
			}
			if warned {
				cells = append(cells, endOfLifeOf(c))
			}
			if named {
				cells = append(cells, c.DisplayName)
			}
			return cells
		})
	})
	flags := cmd.Flags()
	flags.StringVar((*string)(&filter.Status), "status", "", "List only clusters with this status. DELETED lists the deleted ones.")
	flags.StringToStringVarP(&filter.Labels, "label", "l", nil, "List only clusters with this label, as KEY=VALUE. Can be repeated.")
	flags.StringVar(&filter.Health, "health", "",
		"List only clusters that are healthy, degraded, unreachable, unknown, unhealthy (degraded or unreachable), "+
			"disconnected or drifted, or with attention, those that need it.")
	flags.StringVar(&filter.Search, "search", "", "List only clusters with this text in their name, their display name or a label.")
	flags.StringVar(&filter.Sort, "sort", "", "name, health (the worst first), version (the oldest first) or age (the newest first).")
	flags.StringVar(&filter.Version, "version", "", "List only clusters whose oldest version is this, such as v1.34.3, or any of 1.34.")
	flags.StringVar(&filter.CloudAccount, "cloud-account", "", "List only clusters that use this cloud account.")
	flags.StringVar(&filter.ManagementCluster, "management-cluster", "", "List only clusters that are in this management cluster.")
	flags.BoolVarP(&filter.AllOrganizations, "all-orgs", "A", false, "List the clusters of every organization. Only operators can.")
	return cmd
}

func statusOf(c client.Cluster) string { return string(c.Status) + yesIf(c.Paused, " (paused)") }

// managementOf names a cluster's management cluster, unless it is the one that every installation begins with.
func managementOf(c client.Cluster) string {
	return yesIf(c.ManagementCluster != cluster.DefaultManagement, c.ManagementCluster)
}

func nodesOf(c client.Cluster) string {
	return yesIf(c.Health.Endpoint != "", fmt.Sprintf("%d/%d", c.Health.ReadyNodes, max(c.Health.Nodes, c.Health.WantedNodes)))
}

// versionOf returns the version that the cluster runs, and beside it the wanted one while a change towards that is unfinished.
func versionOf(c client.Cluster) string {
	running := cmp.Or(c.RunningVersion, c.Version)
	unfinished := c.Status != client.StatusRunning || len(resource.DriftOf(resource.NodeDrift, c.Health.Drift)) > 0
	return running + yesIf(unfinished && !c.Imported && !cluster.SameVersion(running, c.Version), " (wanted: "+c.Version+")")
}

func stateOf(h client.Health) string {
	return cmp.Or(yesIf(h.Disconnected, "disconnected"), string(h.State))
}

func healthOf(h client.Health) string {
	if h.State != resource.Healthy && !h.Since.IsZero() {
		return stateOf(h) + " since " + h.Since.UTC().Format(time.RFC3339) +
			yesIf(!h.CheckedAt.IsZero(), ", last checked "+ago(h.CheckedAt)+" ago")
	}
	return string(h.State) + yesIf(!h.CheckedAt.IsZero(), ", "+ago(h.CheckedAt)+" ago")
}

func (a *app) get() *cobra.Command {
	var specOnly bool
	cmd := a.command("get CLUSTER", "Show a cluster", func(ctx context.Context, c *client.Client, args []string) error {
		cluster, err := c.Cluster(ctx, args[0])
		if err != nil {
			return err
		}
		if specOnly {
			a.output = cmp.Or(a.output, "yaml")
			return show(a, cluster.Spec, nil)
		}
		return show(a, cluster, func(w io.Writer) { printCluster(w, cluster) })
	})
	cmd.Flags().BoolVar(&specOnly, "spec", false, "Print only the cluster's file, ready for slipway apply.")
	return cmd
}

func printCluster(w io.Writer, c client.Cluster) {
	health, op := c.Health, c.Operation
	field(w, "Name", c.Name)
	field(w, "Display name", c.DisplayName)
	field(w, "Organization", c.Organization)
	field(w, "Description", c.Spec.Description)
	field(w, "Labels", labels.Set(c.Labels).String())
	field(w, "Status", statusOf(c))
	field(w, "Health", healthOf(health), health.Message)
	field(w, "Warnings", slices.DeleteFunc(health.Warnings, func(warning string) bool { return warning == c.Deprecation })...)
	field(w, "Template", cmp.Or(c.Template, "(imported)"))
	field(w, "Version", versionOf(c)+yesIf(c.NewerVersion != "", "; "+c.NewerVersion+" is available"),
		yesIf(c.Deprecation != "", "deprecated: "+c.Deprecation))
	field(w, "End of life", yesIf(c.Support == client.Supported, c.EndOfLife))
	field(w, "Nodes Ready", nodesOf(c))
	field(w, "Endpoint", health.Endpoint)
	field(w, "Management cluster", managementOf(c))
	field(w, "Connection", yesIf(c.Gateway, "through the gateway"))
	field(w, "Certificates", yesIf(!health.CertificatesExpire.IsZero(), "expire "+health.CertificatesExpire.Format(time.DateOnly)))
	field(w, "Last backup", backupOf(c.Backup))
	field(w, "Maintenance", maintenanceOf(c.Spec))
	field(w, "Pods", c.Network.Pods...)
	field(w, "Services", c.Network.Services...)
	field(w, "VPC", c.Network.VPC)
	field(w, "Drift", append(health.Drift, yesIf(health.DriftUnknown != "", "unknown: "+health.DriftUnknown))...)
	field(w, "Repository", c.Repository)
	field(w, "Operation", fmt.Sprintf("%s %s, for %s (%s)", op.Kind, op.State, op.Requester, op.ID), op.URL)
	if len(op.Steps) > 0 && op.State != client.Succeeded {
		field(w, "Step", op.Steps[len(op.Steps)-1].Name)
	}
	field(w, "Waiting for", op.WaitingFor)
	if op.Error != nil {
		field(w, "Error", op.Error.Detail)
	} else if c.Status == client.StatusUpdateError {
		field(w, "Error", "an earlier update did not finish; slipway history "+c.Name+" says why, and slipway retry "+c.Name+" goes on")
	}
}

func (a *app) describe() *cobra.Command {
	return a.command("describe CLUSTER", "Show a cluster's machines and hosts as a tree, and what blocks it",
		func(ctx context.Context, c *client.Client, args []string) error {
			diagnosis, err := c.Diagnose(ctx, args[0])
			if err != nil {
				return err
			}
			return show(a, diagnosis, func(w io.Writer) { printDiagnosis(w, diagnosis) })
		})
}

func printDiagnosis(w io.Writer, d client.Diagnosis) {
	fmt.Fprintf(w, "Blocked by: %s\n", cmp.Or(d.Blocking, "nothing"))
	if len(d.Tree) > 0 {
		fmt.Fprintln(w, "\nOBJECT\tREADY\tREASON\tMESSAGE")
	}
	for i, part := range d.Tree {
		fmt.Fprint(w, branches(d.Tree, i))
		row(w, part.Kind+"/"+part.Name, strconv.FormatBool(part.Ready), part.Reason, part.Message)
	}
	for _, part := range d.Tree {
		if part.Log != "" {
			fmt.Fprintf(w, "\nThe output of %s ended with:\n%s", part.Name, part.Log)
		}
	}
	if len(d.Events) > 0 {
		fmt.Fprintln(w, "\nAGE\tOBJECT\tREASON\tMESSAGE")
	}
	for _, event := range d.Events {
		row(w, ago(event.Time), event.Object, event.Reason+yesIf(event.Warning, " (warning)"), event.Message)
	}
}

// branches draws the lines that lead to one part of a tree.
func branches(tree []client.Part, i int) string {
	var lines strings.Builder
	for depth := 1; depth <= tree[i].Depth; depth++ {
		next := slices.IndexFunc(tree[i+1:], func(p client.Part) bool { return p.Depth <= depth })
		continues := next >= 0 && tree[i+1+next].Depth == depth
		lines.WriteString(map[[2]bool]string{
			{false, false}: "  ", {false, true}: "│ ", {true, false}: "└─", {true, true}: "├─",
		}[[2]bool{depth == tree[i].Depth, continues}])
	}
	return lines.String()
}

// keepOutputPrivate comes before a credential is printed. With > the shell has made the file, and anyone may be able to read it.
func (a *app) keepOutputPrivate() {
	if file, ok := a.out.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			_ = file.Chmod(0o600)
		}
	}
}

func (a *app) supportBundle() *cobra.Command {
	var path string
	cmd := a.command("support-bundle CLUSTER", "Save conditions, events, logs and histories, with no secret in them",
		func(ctx context.Context, c *client.Client, args []string) error {
			data, err := c.SupportBundle(ctx, args[0])
			if err != nil {
				return err
			}
			path = cmp.Or(path, args[0]+"-support-"+time.Now().UTC().Format("20060102-150405")+".tar.gz")
			if err := savePrivate(path, data); err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.out, path)
			return err
		})
	cmd.Flags().StringVarP(&path, "file", "f", "", "Where to save the tar.gz. Default: a new file in this folder.")
	return cmd
}
