package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// The operations that take a cluster file.
const (
	CreateCluster = "CreateCluster"
	UpdateCluster = "UpdateCluster"
)

func init() {
	change := Kind{
		Input: reflect.TypeFor[cluster.Spec](), Role: resource.Editor, Exclusive: true, EndsIn: cluster.Running,
		Preliminary: []string{
			"TryFlags", "PrepareHosts", "IssueTokens", "LookForHosts", "FindDrift", "FindAddonDrift", "TakeBackup", "PruneBackups",
			"AwaitWindow",
		},
		admit: admitChange, retryInput: fileToRetry,
		advice: advice{stuck: func(op postgres.Operation) string {
			return "To stop waiting, run slipway cancel " + op.ClusterName + ", and then apply a corrected file"
		}},
	}
	create, update := change, change
	create.Name, create.Verb = CreateCluster, "create"
	create.StartsFrom = []cluster.Status{noCluster, cluster.BootstrapError, cluster.InstallError}
	register(create)

	update.Name, update.Verb, update.StartsFrom, update.ChangesNodes = UpdateCluster, "update", notDeleting, true
	update.cleanUp = releaseNodes
	register(update)
}

// fileToRetry returns the cluster's file. An update that had no effect has left the cluster with its
// earlier file, so the one that it asked for comes from its last revision.
func fileToRetry(ctx context.Context, db *postgres.DB, c postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
	if changes := last.Acceptance.Changes; last.Result.Unchanged && len(changes) > 0 {
		revision, err := db.Revisions.Get(ctx, c.ID, changes[len(changes)-1].Revision)
		if err != nil {
			return nil, err
		}
		c.Spec = revision.Asked
	}
	return json.Marshal(c.Spec)
}

// admitChange decides a create or an update. A create of a cluster whose create failed, with the
// same file, is its retry.
func admitChange(ctx context.Context, r *request) (decision, error) {
	file, seen, err := r.readFile(ctx)
	if err != nil {
		return nil, err
	}
	spec, problems := file.spec, file.problems
	if admission.Large(spec, seen) {
		release, taken := r.LargeFiles.TryTake(r.op.Organization)
		if !taken {
			return nil, failure.RetryLater{After: time.Second, Message: "another large file of the organization is being checked"}
		}
		r.release = release
	}
	fresh := postgres.Cluster{
		ID: ownership.NewID(), Organization: spec.Organization, Name: spec.Name,
		CreatedAt: r.op.RequestedAt, Health: resource.Health{State: resource.Unknown},
	}
	review := func(db *postgres.DB, c *postgres.Cluster) (*postgres.Cluster, planner.Plan, error) {
		if err := r.mayChange(ctx, db, c, spec); err != nil && (len(problems) == 0 || failure.ReasonOf(err) == "") {
			return nil, planner.Plan{}, err
		}
		c = cmp.Or(c, &fresh)
		if err := r.refuseIfOvertaken(ctx, db, *c, file); err != nil {
			return nil, planner.Plan{}, err
		}
		plan, err := r.Reviewer.ReviewUpgrade(ctx, db, spec, problems, *c, file.version)
		return c, plan, err
	}
	reviewed, plan, err := review(r.DB, seen)
	if fresh.Management = plan.Management; err == nil {
		r.op.Acceptance.Warnings, err = r.Reviewer.Verify(ctx, plan)
	}
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if err := tx.Organizations.LockShared(ctx, spec.Organization, spec.CloudAccount); err != nil {
			return err
		}
		// Ranges are allocated one cluster at a time.
		organization, missing := tx.Organizations.Get(ctx, spec.Organization)
		if len(organization.AddressPools) > 0 {
			if err := tx.LockName(ctx, spec.Organization); err != nil {
				return err
			}
		}
		if c == nil {
			if err := r.refuseIfDeleteCameFirst(ctx, tx); err != nil {
				return err
			}
		}
		// The plan for a new cluster stands if nothing that it depends on can have changed.
		if c == nil && seen == nil && missing == nil && len(organization.AddressPools) == 0 && spec.CloudAccount == "" &&
			spec.Backup.Location == "" {
			return r.takeChange(ctx, tx, reviewed, spec, plan)
		}
		c, plan, err := review(tx, c)
		if err == nil {
			err = r.checkControlPlaneChange(ctx, tx, *c, plan)
		}
		if err == nil && file.automatic {
			err = r.recordEdits(ctx, tx, *c, spec)
		}
		if err != nil {
			return err
		}
		return r.takeChange(ctx, tx, c, spec, plan)
	}, err
}

func (r *request) mayChange(ctx context.Context, db *postgres.DB, c *postgres.Cluster, spec cluster.Spec) error {
	switch err := r.checkStatus(c); {
	case err != nil || c == nil:
		return err
	case r.Kind == CreateCluster && (c.Holder != "" || c.Resolved.Adopted() || c.Resolved.Imported || !cluster.Same(c.Spec, spec)):
		return r.nameTaken(c)
	case c.Resolved.Imported && cluster.NeverRan(c.Status) && c.Holder == "":
		return failure.New(failure.WrongStatus, "the import of %s has not finished; run slipway retry %[1]s", c.Name)
	}
	return cmp.Or(refuseIfHeld(ctx, db, c), RefuseIfHalfAdopted(*c), refuseDuringRestore(ctx, db, *c))
}

// takeFile gives c a file, for its caller to save.
func takeFile(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, spec cluster.Spec, resolved cluster.Resolved) error {
	if !cluster.Same(c.Spec, spec) {
		c.Generation = max(c.Generation, c.HighestGeneration) + 1
	}
	sameLocation := spec.Backup.Location == c.Spec.Backup.Location && spec.Backup.Location != ""
	if c.Spec, c.Resolved = spec, resolved; sameLocation || c.Backups.Error == "" {
		return nil
	}
	return tx.Clusters.NoteBackup(ctx, c.ID, postgres.BackupRecord{}, "error")
}

func (r *request) takeChange(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, spec cluster.Spec, v planner.Plan) error {
	if c.Paused && slices.ContainsFunc(v.Steps, func(s planner.Step) bool { return len(s.Roles) > 0 }) {
		return failure.New(failure.WrongStatus, "%s is paused, so its machines cannot change; run slipway resume %[1]s first", c.Name)
	}
	if c.Status == "" {
		if err := placeIn(ctx, tx, c, v.Management); err != nil {
			return err
		}
	}
	r.op.Acceptance.Recovers, r.op.Acceptance.InWindow = c.Status == cluster.UpdateError, r.Origin.InWindow && !v.Building
	r.op.Acceptance.Backup = backupBefore(v, r.op.Acceptance.Recovers)
	if err := takeFile(ctx, tx, c, spec, v.Resolved); err != nil {
		return err
	}
	if v.Building {
		c.Status = cluster.Pending
	} else if len(v.Steps) > 0 {
		c.Status = cluster.Updating
	}
	r.hold(c)
	accepted := &r.op.Acceptance
	accepted.Warnings, accepted.Building = slices.Concat(v.Warnings, accepted.Warnings), v.Building
	accepted.ManualInstall = v.Building && !c.Installed && v.Resolved.Install == cluster.InstallManual
	accepted.DeleteOnFailure = v.Building && v.Resolved.OnFailure == cluster.OnFailureDelete
	if len(v.Steps) == 0 {
		accepted.Current = planner.FullChange("Correct drift", v.Resolved, v.Final)
		accepted.Current.Revision = c.Revision
	}
	err := tx.Clusters.Save(ctx, *c)
	if err == nil && !c.Resolved.Imported {
		err = tx.Templates.SaveRevision(ctx, v.Template)
	}
	for _, step := range v.Steps {
		if err == nil {
			step.Revision, err = revisionFor(ctx, tx, *c, step)
		}
		accepted.Changes = append(accepted.Changes, step.Change)
	}
	return err
}

// revisionFor returns the cluster's current revision if the step only goes on with that, and else a new one.
func revisionFor(ctx context.Context, tx *postgres.DB, c postgres.Cluster, step planner.Step) (int, error) {
	if step.Resumes {
		return c.Revision, nil
	}
	if c.Status == cluster.Pending {
		current, err := tx.Revisions.Get(ctx, c.ID, c.Revision)
		if err == nil && cluster.Same(current.State, step.State) && cluster.Same(current.Asked, c.Spec) {
			return c.Revision, nil
		} else if err != nil && !errors.Is(err, postgres.ErrNotFound) {
			return 0, err
		}
	}
	return tx.Revisions.Add(ctx, postgres.Revision{ClusterID: c.ID, Summary: step.Summary, Asked: c.Spec, State: step.State})
}
