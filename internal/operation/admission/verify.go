package admission

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/platform/applier"
)

// Verify checks a plan against the running installation: that its secrets are there, that its addresses may be
// dialled, and that the providers take its objects. It returns more warnings.
func (r Reviewer) Verify(ctx context.Context, v planner.Plan) ([]string, error) {
	return r.verify(ctx, v, nil)
}

// verify takes the secrets that the organization lacks from a backup's.
func (r Reviewer) verify(ctx context.Context, v planner.Plan, backedUp map[string][]byte) ([]string, error) {
	if len(v.Steps) == 0 {
		return nil, nil
	}
	var problems document.Problems
	secrets, err := r.checkSecrets(ctx, v, backedUp, &problems)
	if err != nil {
		return nil, err
	}
	warnings, err := r.checkAgents(ctx, v, &problems)
	if err != nil {
		return nil, err
	}
	if err := r.checkRollback(ctx, v, &problems); err != nil {
		return nil, err
	}
	if err := r.checkHosts(ctx, v, &problems); err != nil {
		return nil, err
	}
	r.checkTunnels(v, &problems)
	checkEtcdKey(v.Resolved.ControlPlane.Etcd, secrets, &problems)
	r.checkEndpoints(ctx, v, &problems)
	if problems.Merge(r.checkMirror(ctx, v)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	// What comes from the template alone is its author's to have tried. Users' values are tried here.
	try := len(v.Resolved.Variables)+len(v.Resolved.Patches) > 0 ||
		slices.ContainsFunc(v.Resolved.Pools, func(p cluster.ResolvedPool) bool {
			return len(p.Variables) > 0
		})
	rejections, err := r.Management.Named(v.Management).Manifests.DryRun(ctx,
		management.ManifestSet{Ref: refOf(v), Objects: v.Final.Objects, Secrets: secrets}, try, !v.Building)
	for _, rejection := range rejections {
		problems.Add(blame(v.Resolved, rejection), "%s", rejection)
	}
	return warnings, cmp.Or(err, failure.Refuse(problems))
}

// blame returns the field that is the likeliest cause of an object's rejection.
func blame(c cluster.Resolved, rejection string) string {
	if i := slices.IndexFunc(c.Patches, func(p cluster.Patch) bool { return strings.HasPrefix(rejection, p.Target.Kind+"/") }); i >= 0 {
		return fmt.Sprintf("patches[%d]", i)
	}
	return "template"
}

// checkEtcdKey refuses a key that is not the certificate's. The API server could never reach etcd with it.
func checkEtcdKey(etcd cluster.ExternalEtcd, secrets applier.Secrets, problems *document.Problems) {
	if key := secrets[etcd.Key.Name]; key != "" {
		if _, err := tls.X509KeyPair([]byte(etcd.Cert), []byte(key)); err != nil {
			problems.Add("controlPlane.etcd.key", "the secret %s is not the PEM key of controlPlane.etcd.cert", etcd.Key.Name)
		}
	}
}

// checkHosts refuses an upgrade to a version that a host in use could not run, since it would be wiped and then fail
// preflight. It also refuses to give Services an address that a host has.
func (r Reviewer) checkHosts(ctx context.Context, v planner.Plan, problems *document.Problems) error {
	before := v.Steps[0].Before.Values.Cluster
	if !v.Resolved.OwnHosts() || v.Building {
		return nil
	}
	snapshot, err := r.Management.Named(v.Management).Clusters.Snapshot(ctx, refOf(v))
	if cluster.Older(before.Version, v.Resolved.Version) {
		for _, reason := range snapshot.UnfitFor(v.Resolved.Version, v.Resolved.Hosts.Preflight.Skip) {
			problems.Add("version", "%s", reason)
		}
	}
	checkInPlace(v, snapshot, problems)
	checkReconnection(ctx, v, snapshot, problems)
	for _, host := range snapshot.Hosts {
		if address := host.Status.Agent.Address; cluster.GivesToServices(v.Asked, address) {
			problems.Add("addons", "the addresses of metallb include %s, which the host %s has", address, host.Name)
		}
	}
	return err
}

func refOf(v planner.Plan) ownership.Ref {
	return ownership.Ref{Name: v.Resolved.Name, ID: v.Final.Values.ID, AdoptedIn: v.Resolved.AdoptedIn}
}

// checkSecrets returns their values.
func (r Reviewer) checkSecrets(
	ctx context.Context, v planner.Plan, backedUp map[string][]byte, problems *document.Problems,
) (applier.Secrets, error) {
	secrets := applier.Secrets{}
	entering, held := v.Final.SecretsInCluster(), v.Steps[0].Before.SecretsInCluster()
	for _, name := range v.Secrets {
		var err error
		secrets[name], err = r.Management.Home.Secrets.Value(ctx, v.Resolved.Organization, name)
		if value, has := backedUp[name]; has && failure.ReasonOf(err) == failure.NotFound {
			secrets[name], err = string(value), nil
		}
		if err == nil && slices.Contains(entering, name) {
			err = r.Management.Home.Secrets.MayEnterCluster(ctx, name, slices.Contains(held, name))
		}
		if failure.ReasonOf(err) != "" {
			problems.Add("secretRef", "%v", err)
		} else if err != nil {
			return nil, err
		}
	}
	return secrets, nil
}

// checkRollback lets a failed upgrade be taken back only while no control plane has joined with the new version.
func (r Reviewer) checkRollback(ctx context.Context, v planner.Plan, problems *document.Problems) error {
	given := v.Steps[0].State.Version
	if !v.Steps[0].Resumes || !cluster.Older(v.Resolved.Version, given) {
		return nil
	}
	snapshot, err := r.Management.Named(v.Management).Clusters.Snapshot(ctx, refOf(v))
	if err == nil &&
		(!snapshot.ControlPlaneRuns(v.Resolved.Version) || snapshot.Cluster != nil && snapshot.Cluster.Spec.Topology.IsDefined()) {
		problems.Add("version",
			"the upgrade of the control plane to %s has gone too far to be rolled back to %s; keep the new version in the file",
			given, v.Resolved.Version)
	}
	return err
}

// checkEndpoints refuses a new endpoint that Slipway may not dial. Cluster API would dial it as well.
func (r Reviewer) checkEndpoints(ctx context.Context, v planner.Plan, problems *document.Problems) {
	field := "variables"
	if c := v.Resolved.ControlPlane; c.Endpoint != "" {
		field = "controlPlane.endpoint"
	} else if c.FloatingAddress != "" {
		field = "controlPlane.floatingAddress"
	}
	for _, host := range v.Final.Endpoints() {
		if slices.Contains(v.Steps[0].Before.Endpoints(), host) {
			continue
		}
		if err := r.Guard.CheckName(ctx, host); err != nil {
			problems.Add(field, "%v", err)
		}
	}
}

// checkAgents warns of trials that no agent of the cluster can run. For a lone control plane's flags
// that is a problem, since those agents also wipe a host that etcd still counts on.
func (r Reviewer) checkAgents(ctx context.Context, v planner.Plan, problems *document.Problems) ([]string, error) {
	if v.Building || !slices.ContainsFunc(v.Steps, func(s planner.Step) bool { return len(s.Trials) > 0 }) {
		return nil, nil
	}
	all, err := r.Management.Named(v.Management).Hosts.List(ctx, refOf(v))
	var warnings []string
	for _, step := range v.Steps {
		for _, role := range step.Trials {
			if err != nil || slices.Contains(step.InPlace, role) || len(management.TrialHosts(all, role)) > 0 {
				continue
			}
			update := fmt.Sprintf("the agents are too old to try the change of %s first; to update one, run the line from "+
				"slipway join-command %s --role %[1]s on it again", role, v.Resolved.Name)
			if role == cluster.ControlPlaneRole && step.Machines == 1 && !cluster.Same(step.Before.Flags[role], step.After.Flags[role]) {
				problems.Add("controlPlane",
					"%s. A wrong flag could cost this cluster its API; to take that risk, add flags to hosts.preflight.skip", update)
			}
			warnings = append(warnings, "T"+update[1:]+".")
		}
	}
	return slices.Compact(warnings), err
}
