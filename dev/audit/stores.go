package audit

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/dev/process"
	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/management/move"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/gitrepo"
)

// repositories returns the folders of those whose cluster's ID matches a pattern, archived or not.
func (a *Audit) repositories(id string) []string {
	var found []string
	for _, pattern := range []string{"git/ORG/*-ID.git", "git/.archive/ORG/*-ID.git*", "gitea/data/gitea-repositories/*/ORG-*-ID.git"} {
		matches, _ := filepath.Glob(a.Stack.Path(strings.NewReplacer("ORG", a.Organization, "ID", id).Replace(pattern)))
		found = append(found, matches...)
	}
	return found
}

func git(ctx context.Context, repository string, args ...string) (string, error) {
	return process.Output(exec.CommandContext(ctx, "git", append([]string{"--git-dir", repository}, args...)...))
}

// refuseStrangers reports each repository or namespace that is named for no record.
func (a *Audit) refuseStrangers(records []record, names []string) {
	for _, name := range names {
		if !slices.ContainsFunc(records, func(c record) bool { return strings.Contains(name, c.Name+"-"+c.ID) }) {
			a.find(Duplicate, "%s is of no cluster in the record", filepath.Base(name))
		}
	}
}

// strangers looks for what belongs to the organization, and to no record.
func (a *Audit) strangers(ctx context.Context, m *registry.Connection, records []record) error {
	var namespaces corev1.NamespaceList
	var staged corev1.SecretList
	markers, err := move.At(m.Name, m.Client).Markers(ctx)
	err = errors.Join(err,
		m.Kube.List(ctx, &namespaces, client.MatchingLabels{ownership.OrganizationLabel: a.Organization}),
		m.Kube.List(ctx, &staged, client.HasLabels{"slipway.dev/staged"}))
	for _, namespace := range namespaces.Items {
		if !ownership.IsPool(namespace.Labels[ownership.ClusterIDLabel]) {
			a.refuseStrangers(records, []string{namespace.Name})
		}
	}
	for _, marker := range markers {
		if marker.Organization == a.Organization {
			a.find(Leftover, "%s still has the marker of a move of %s", m.Name, marker.Name)
		}
	}
	for _, secret := range staged.Items {
		var ours bool
		err = errors.Join(err, a.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM operations WHERE organization = $1
			AND acceptance->'import'->'kubeconfigSecret'->>'name' = $2)`, a.Organization, secret.Name).Scan(&ours))
		if ours {
			a.find(Leftover, "the kubeconfig %s is still staged", secret.Name)
		}
	}
	return err
}

// holdings returns how many objects with a cluster's label a management cluster has, and whether the cluster is among them.
func (a *Audit) holdings(ctx context.Context, m *registry.Connection, c record) (count int, there bool, _ error) {
	var namespaces corev1.NamespaceList
	var clusters clusterv1.ClusterList
	var tokens corev1.SecretList
	var bindings rbacv1.ClusterRoleBindingList
	marked := client.MatchingLabels{ownership.ClusterIDLabel: c.ID}
	err := errors.Join(m.Kube.List(ctx, &namespaces, marked),
		m.Kube.List(ctx, &clusters, marked, client.InNamespace(c.ref().Namespace())),
		m.Kube.List(ctx, &tokens, marked, client.InNamespace("kube-system")), m.Kube.List(ctx, &bindings, marked))
	roles := map[string]bool{}
	for _, token := range tokens.Items {
		role := token.Labels[hosts.RoleLabel]
		if roles[role] {
			a.find(Duplicate, "%s has two tokens for %s", c.Name, role)
		}
		roles[role] = role != ""
	}
	count = len(namespaces.Items) + len(clusters.Items)
	return count + len(tokens.Items) + len(bindings.Items), count > 0, err
}

func (a *Audit) cluster(ctx context.Context, c record, all []*registry.Connection) error {
	host, err := a.Backend.GitHost()
	if err != nil {
		return err
	}
	active, err := host.Active(ctx, gitrepo.Repo{Organization: a.Organization, Cluster: c.Name, ID: c.ID})
	errs, repositories, there := []error{err}, a.repositories(c.ID), false
	for _, repository := range repositories {
		errs = append(errs, a.commits(ctx, c, repository))
	}
	for _, m := range all {
		count, has, err := a.holdings(ctx, m, c)
		if errs = append(errs, err); m.Name == c.Management && c.Status != cluster.Deleted {
			there = has
		} else if count > 0 {
			a.find(Leftover, "%s has %d namespaces, Clusters, tokens or bindings of %s, which is %s in %s",
				m.Name, count, c.Name, c.Status, c.Management)
		}
	}
	switch {
	case c.Status == cluster.Deleted && active:
		a.find(Leftover, "the repository of the deleted %s is active", c.Name)
	case c.Status == cluster.Deleted:
	case c.Status != cluster.Running:
		a.find(Unfinished, "%s is %s", c.Name, c.Status)
	case !active || !there:
		a.find(Disagreement, "%s runs, and lacks its repository or its namespace", c.Name)
	default:
		errs = append(errs, a.agreement(ctx, c, repositories[0]))
	}
	return errors.Join(errs...)
}

var revisionTrailer = regexp.MustCompile(`(?m)^Revision: \d+$`)

func (a *Audit) commits(ctx context.Context, c record, repository string) error {
	everything, err := git(ctx, repository, "cat-file", "--batch-all-objects", "--batch")
	if a.scan("the repository of "+c.Name, []byte(everything)); err != nil {
		return err
	}
	messages, err := git(ctx, repository, "log", "--all", "--format=%B", "--invert-grep", "--grep=^Put back")
	revisions := revisionTrailer.FindAllString(messages, -1)
	if slices.Sort(revisions); len(slices.Compact(slices.Clone(revisions))) < len(revisions) {
		a.find(Duplicate, "%s has a revision in two commits: %v", c.Name, revisions)
	}
	return err
}

// agreement compares the record with the tip of the repository, and that with the management cluster.
func (a *Audit) agreement(ctx context.Context, c record, repository string) error {
	read := func(path string, into any) error {
		text, err := git(ctx, repository, "show", "main:"+path)
		return errors.Join(err, yaml.Unmarshal([]byte(text), into))
	}
	var asked cluster.Spec
	var values render.SiteValues
	var index struct {
		Revision string
		Files    []string
	}
	if err := errors.Join(read("cluster.yaml", &asked), read("site-values.yaml", &values), read(".slipway.yaml", &index)); err != nil {
		return err
	}
	set := management.ManifestSet{Ref: c.ref(), Revision: ownership.ParseRevision(index.Revision)}
	if set.Revision.Number != c.Revision || !cluster.Same(asked, c.Spec) || !cluster.Same(values.Cluster, c.Resolved) {
		a.find(Disagreement, "the repository of %s, at revision %d, is not what the record has at revision %d",
			c.Name, set.Revision.Number, c.Revision)
	}
	if c.Resolved.Imported {
		if _, err := a.Backend.Management.Named(c.Management).Kubeconfigs.Get(ctx, set.Ref); err != nil {
			a.find(Disagreement, "%s has no credential: %v", c.Name, err)
		}
		return nil
	}
	for _, path := range index.Files {
		if o := new(manifest.Object); strings.HasPrefix(path, "manifests/") {
			if err := read(path, o); err != nil {
				return err
			}
			set.Objects = append(set.Objects, o)
		}
	}
	return a.management(ctx, c, set)
}

func (a *Audit) management(ctx context.Context, c record, set management.ManifestSet) (err error) {
	m := a.Backend.Management.Named(c.Management)
	named := render.Output{Objects: set.Objects}.Secrets()
	if set.Secrets, err = a.Backend.Management.Home.Secrets.Values(ctx, a.Organization, named); err != nil {
		return err
	}
	drift, driftErr := m.Manifests.Drift(ctx, set)
	for _, difference := range drift {
		a.find(Disagreement, "in the management cluster, %s", difference)
	}
	snapshot, err := m.Clusters.Snapshot(ctx, set.Ref)
	if err != nil || snapshot.Cluster == nil {
		return errors.Join(driftErr, err)
	}
	if paused := snapshot.Cluster.Spec.Paused != nil && *snapshot.Cluster.Spec.Paused; paused != c.Paused {
		a.find(Disagreement, "the record says that %s is paused: %t", c.Name, c.Paused)
	}
	if len(snapshot.Deployments) > len(c.Resolved.Pools) {
		a.find(Duplicate, "%s has %d MachineDeployments for %d pools", c.Name, len(snapshot.Deployments), len(c.Resolved.Pools))
	}
	for role, wanted := range c.Resolved.Sizes() {
		machines := snapshot.MachinesOf(role)
		if len(machines) != wanted {
			a.find(Disagreement, "%s has %d machines of %s, and not %d", c.Name, len(machines), role, wanted)
		}
		for _, machine := range machines {
			if machine.Spec.Version != c.Resolved.Version {
				a.find(Disagreement, "%s is at %s, and not %s", machine.Name, machine.Spec.Version, c.Resolved.Version)
			}
		}
	}
	return driftErr
}
