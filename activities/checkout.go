package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/gitrepo"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// checkouts turns revisions into commits, and commits into what is applied.
type checkouts struct {
	revisions  postgres.Revisions
	templates  postgres.Templates
	git        *gitrepo.Repositories
	management *registry.Registry
}

// A checkout is what one commit holds, with the secrets that it names.
type checkout struct {
	management.ManifestSet

	addons []cluster.Addon
	state  cluster.Resolved
	// secretsInCluster names those that the cluster's users can read.
	secretsInCluster []string
}

// checkOut reads a revision's commit. If git has lost it, as after a restore from an older backup,
// it is made again from the record. It fails if a shared secret has a new value that may not enter the cluster.
func (a *checkouts) checkOut(ctx context.Context, j job, number int) (checkout, error) {
	revision, err := a.revisions.Get(ctx, j.cluster.ID, number)
	if err != nil {
		return checkout{}, err
	}
	out, err := a.read(ctx, j.cluster, revision)
	if errors.Is(err, gitrepo.ErrLost) {
		if err = a.recommit(ctx, j, &revision); err == nil {
			out, err = a.read(ctx, j.cluster, revision)
		}
	}
	for i := 0; err == nil && i < len(out.secretsInCluster); i++ {
		err = a.management.Home.Secrets.MayEnterCluster(ctx, out.secretsInCluster[i], true)
	}
	return out, err
}

func (a *checkouts) recommit(ctx context.Context, j job, revision *postgres.Revision) error {
	if _, err := a.commit(ctx, j, revision); err != nil {
		return err
	}
	return a.revisions.ReplaceCommit(ctx, *revision)
}

func (a *checkouts) read(ctx context.Context, c postgres.Cluster, revision postgres.Revision) (checkout, error) {
	files, err := a.git.Read(ctx, gitrepo.Of(c.Ref()), revision.Commit)
	if err != nil {
		return checkout{}, err
	}
	output, err := render.ReadFiles(files)
	if err != nil {
		return checkout{}, fmt.Errorf("the commit %s: %w", revision.Commit, err)
	}
	secrets, err := a.management.Home.Secrets.Values(ctx, c.Organization, output.Secrets())
	if err == nil {
		err = a.management.Of(c).ClusterSecrets.Remember(ctx, c.Ref(), secrets)
	}
	return checkout{
		ManifestSet: management.ManifestSet{Ref: c.Ref(), Revision: revision.Revision, Objects: output.Objects, Secrets: secrets},
		addons:      output.Addons, state: revision.State, secretsInCluster: output.SecretsInCluster(),
	}, err
}

// commit renders a revision, and sets its Commit.
func (a *checkouts) commit(ctx context.Context, j job, revision *postgres.Revision) (render.Output, error) {
	output, err := admission.Render(ctx, a.templates, *revision)
	if err != nil {
		return output, err
	}
	files, err := output.Files(revision.Asked)
	if err != nil {
		return output, err
	}
	revision.Commit, err = a.push(ctx, j, *revision, revision.Summary, files)
	return output, err
}

// push makes the repository again if it has been lost.
func (a *checkouts) push(ctx context.Context, j job, revision postgres.Revision, summary string, files []manifest.File) (string, error) {
	change := gitrepo.Change{Revision: revision.Revision, Files: files, Summary: summary, Requester: j.op.Requester, Operation: j.op.ID}
	commit, err := a.git.Commit(ctx, gitrepo.Of(j.ref), change)
	if errors.Is(err, gitrepo.ErrLost) {
		if _, err = a.git.Ensure(ctx, gitrepo.Of(j.ref)); err == nil {
			commit, err = a.git.Commit(ctx, gitrepo.Of(j.ref), change)
		}
	}
	return commit, err
}

// restoreRepository puts back Slipway's files where people have changed them, or git has lost them.
func (a *checkouts) restoreRepository(ctx context.Context, j job, number int) error {
	revision, err := a.revisions.Get(ctx, j.cluster.ID, number)
	if err != nil {
		return err
	}
	edited, err := a.git.Edited(ctx, gitrepo.Of(j.ref), revision.Commit)
	if errors.Is(err, gitrepo.ErrLost) {
		return a.recommit(ctx, j, &revision)
	} else if len(edited) == 0 {
		return err
	}
	files, err := a.git.Read(ctx, gitrepo.Of(j.ref), revision.Commit)
	if err == nil {
		_, err = a.push(ctx, j, revision, "Put back the files that were changed by hand", files)
	}
	return err
}
