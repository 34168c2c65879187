package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/platform/applier"
)

// Begin checks that the target can take the cluster, and then marks both sides. It can run again.
func (m Move) Begin(ctx context.Context, installed bool) error {
	if begun, err := m.To.Marker(ctx, m.Ref); err != nil || begun.Move == m.Move {
		return err
	}
	source, target, err := m.collect(ctx)
	switch {
	case err != nil:
		return err
	case installed && source.cluster(m.Ref) == nil:
		return failure.New(failure.WrongStatus,
			"the management cluster %s lacks the Cluster %s; apply its file first", m.From.Name, m.Key())
	case target.Namespace != nil && !m.Adopted():
		return failure.New(failure.NotOurs, "the management cluster %s already has the namespace %s, which this move did not make. "+
			"If the database was restored from before an earlier move, see docs/management-clusters.md", m.To.Name, m.Namespace())
	}
	var reasons []string
	checks := []func(context.Context, Objects, Objects) ([]string, error){m.checkProviders, m.checkReferences, m.checkPausable, checkNames}
	for _, check := range checks {
		found, err := check(ctx, source, target)
		if reasons = append(reasons, found...); err != nil {
			return err
		}
	}
	if reasons = slices.Compact(slices.Sorted(slices.Values(reasons))); len(reasons) > 0 {
		return failure.New(failure.Rejected, "the management cluster %s cannot take %s: %s", m.To.Name, m.Name,
			strings.Join(reasons[:min(len(reasons), 10)], "; "))
	}
	for _, side := range []*Side{m.From, m.To} {
		if err := side.Mark(ctx, m.Marker); err != nil {
			return err
		}
		if here, err := side.Marker(ctx, m.Ref); err != nil || here.Move != m.Move {
			return cmp.Or(err, fmt.Errorf("an earlier move has left a marker in %s", side.Name))
		}
	}
	return nil
}

// collect reads the target at the source's versions, which its objects are compared in.
func (m Move) collect(ctx context.Context) (source, target Objects, err error) {
	if source, err = m.From.Collect(ctx, m.Ref, m.Kinds...); err != nil {
		return source, target, err
	}
	target, err = (&Side{Client: m.To.Client, Name: m.To.Name, kinds: m.From.kinds}).Collect(ctx, m.Ref, m.Kinds...)
	return source, target, err
}

// checkProviders wants each kind served, by a provider that is no older. An older one would drop the fields that it does not know.
func (m Move) checkProviders(ctx context.Context, source, _ Objects) ([]string, error) {
	have, haveErr := m.From.Providers.List(ctx)
	there, err := m.To.Providers.List(ctx)
	if err := cmp.Or(haveErr, err); err != nil {
		return nil, err
	}
	var reasons []string
	needed := slices.Concat(source.Own, source.Shared)
	for _, k := range m.From.kinds {
		i := slices.IndexFunc(needed, func(o *manifest.Object) bool { return kindOf(o) == k.GroupKind() })
		if i < 0 {
			continue
		}
		if lacking, err := m.To.Providers.Lacks(needed[i : i+1]); err != nil {
			return nil, err
		} else if lacking != "" {
			reasons = append(reasons, "it does not serve "+lacking+", so install its provider there with slipway init")
		} else if from, to := versionOf(have, k.provider), versionOf(there, k.provider); from != nil && to != nil && to.LessThan(from) {
			reasons = append(reasons, fmt.Sprintf("its provider %s is v%s, so upgrade that to v%s or later", k.provider, to, from))
		}
	}
	return reasons, nil
}

func versionOf(all []management.Provider, name string) *version.Version {
	for _, p := range all {
		if parsed, err := version.ParseSemantic(p.Version); err == nil && p.Name == name {
			return parsed
		}
	}
	return nil
}

// checkReferences looks for the identities and the ClusterClass that are outside the cluster's namespace, and so do not move.
func (m Move) checkReferences(ctx context.Context, source, _ Objects) ([]string, error) {
	outside := map[key]schema.GroupVersionKind{}
	for _, o := range slices.Concat(source.Own, source.Shared) {
		walk(o.Object["spec"], func(holder map[string]any, field string) {
			if field != "identityRef" && field != "classRef" {
				return
			}
			to, _, _ := unstructured.NestedStringMap(holder, field)
			for _, k := range m.From.kinds {
				named := k.Kind == to["kind"] || field == "classRef" && k.GroupKind() == classKind
				if named && (!k.namespaced || cmp.Or(to["namespace"], m.Namespace()) != m.Namespace()) {
					outside[key{k.GroupKind(), client.ObjectKey{Namespace: to["namespace"], Name: to["name"]}}] = k.GroupVersionKind
				}
			}
		})
	}
	var reasons []string
	for needed, kind := range outside {
		o := &manifest.Object{}
		o.SetGroupVersionKind(kind)
		if err := m.To.Kube.Get(ctx, needed.ObjectKey, o); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			reasons = append(reasons,
				"it lacks the "+kind.Kind+" "+strings.TrimPrefix(needed.ObjectKey.String(), "/")+", so make that there")
		} else if err != nil {
			return nil, err
		}
	}
	return reasons, nil
}

// checkPausable looks for objects whose controllers know nothing of Cluster API's pause. Both management clusters would act on
// those, and a finalizer would destroy what one stands for when it is removed from the source.
func (m Move) checkPausable(_ context.Context, source, _ Objects) ([]string, error) {
	var reasons []string
	for _, o := range source.Own {
		pauses := slices.ContainsFunc(m.From.kinds, func(k kind) bool { return k.clusterAPI && k.GroupKind() == kindOf(o) })
		if !pauses && !slices.Contains(alwaysMoved, kindOf(o)) && len(o.GetFinalizers()) > 0 {
			reasons = append(reasons, manifest.Name(o)+" has a finalizer of a controller that Cluster API cannot pause")
		}
	}
	return reasons, nil
}

// checkNames looks for objects of the target that are in the way. A shared one that differs would change the cluster's machines.
func checkNames(_ context.Context, source, target Objects) ([]string, error) {
	var reasons, taken []string
	for _, o := range source.Own {
		if target.all[keyOf(o)] != nil {
			taken = append(taken, manifest.Name(o))
		}
	}
	if len(taken) > 0 {
		reasons = append(reasons, fmt.Sprintf("it already has %s of the same name, such as %s",
			english.Plural(len(taken), "object", ""), slices.Min(taken)))
	}
	for _, o := range source.Shared {
		if there := target.all[keyOf(o)]; there != nil && len(applier.Differences(content(o), there.Object, "")) > 0 {
			reasons = append(reasons, "its "+manifest.Name(o)+" is not the same")
		}
	}
	return reasons, nil
}
