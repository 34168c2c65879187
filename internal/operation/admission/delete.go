package admission

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// CheckProtection refuses the delete of a protected cluster. No flag gets past it.
func CheckProtection(c postgres.Cluster) error {
	if c.Spec.DeletionProtection {
		return failure.New(failure.Protected, "%s has deletionProtection on; apply its file with that off, then delete it", c.Name)
	}
	return nil
}

// DeleteOptions are the flags of a delete.
type DeleteOptions struct{ Force, DeleteWorkloads bool }

// ReviewDelete says what deleting a cluster would remove. If the delete would be refused, the error
// is a *failure.Error, and the plan is still filled in.
func (r Reviewer) ReviewDelete(ctx context.Context, c postgres.Cluster, in DeleteOptions) (resource.DeletePlan, error) {
	plan := resource.DeletePlan{Imported: c.Resolved.Imported}
	if plan.Imported {
		return plan, CheckProtection(c)
	}
	snapshot, err := r.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
	if err := cmp.Or(err, snapshot.CheckOwned()); err != nil {
		return plan, err
	}
	for _, machine := range snapshot.Machines {
		plan.Machines = append(plan.Machines, machine.Name)
	}
	for _, host := range snapshot.Hosts {
		plan.Hosts = append(plan.Hosts, host.Name)
	}
	if c.Resolved.ExternalEtcd() {
		plan.Warnings = []string{fmt.Sprintf("The cluster's data stays in your etcd at %s, its Secrets included. "+
			"Remove it there before another cluster uses that etcd.", strings.Join(c.Resolved.ControlPlane.Etcd.Endpoints, ", "))}
	}
	if c.Backups.Latest != "" {
		way := ""
		if c.Resolved.OwnHosts() && !c.Resolved.Adopted() {
			way = ", and slipway restore " + c.Name + " --from latest makes the cluster again"
		}
		plan.Warnings = append(plan.Warnings, "Its backups are kept. slipway backup list "+c.Name+" shows them"+way+".")
	}
	var unreachable error
	if snapshot.Initialized() {
		unreachable = r.listContents(ctx, c, &plan)
	}
	switch {
	case CheckProtection(c) != nil:
		return plan, CheckProtection(c)
	case len(plan.Releases) > 0 && !in.DeleteWorkloads:
		return plan, failure.New(failure.Protected,
			"%s still has Helm releases that Slipway did not install: %s; uninstall them, or give --delete-workloads",
			c.Name, strings.Join(plan.Releases, ", "))
	case unreachable != nil && c.HasRun() && !in.Force:
		return plan, failure.New(failure.Unreachable, "%s does not answer, so its Helm releases, load balancers and volumes cannot be "+
			"checked or removed: %s; give --force to delete it anyway", c.Name, redact.Text(unreachable.Error()))
	case unreachable != nil && c.HasRun():
		plan.Warnings = append(plan.Warnings, c.Name+" does not answer. Its load balancers and volumes may be left behind.")
	}
	return plan, nil
}

func (r Reviewer) listContents(ctx context.Context, c postgres.Cluster, plan *resource.DeletePlan) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	w, err := r.Inspector.Reach(ctx, c)
	if err != nil {
		return err
	}
	defer w.Close()
	contents, err := w.Contents(ctx)
	if err != nil {
		return err
	}
	plan.LoadBalancers, plan.Volumes, plan.KeptVolumes = contents.LoadBalancers, contents.Volumes, contents.KeptVolumes
	plan.Releases, err = w.ForeignReleases(ctx)
	return err
}
