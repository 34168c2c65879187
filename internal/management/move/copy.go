package move

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/platform/applier"
)

// passTime is how long one pass of Copy writes, before it says how far it is.
const passTime = 20 * time.Second

// A pass brings the target up to date with what has been read of the source.
type pass struct {
	Move

	target Objects
	began  time.Time

	mu sync.Mutex
	// uids has that of each copy, by the original's.
	uids    map[types.UID]types.UID
	changed int
}

// Copy makes one pass. It is done once a pass finds the target to have all that the source has. That leaves out statuses and
// heartbeats, which it copies but which never stand still.
func (m Move) Copy(ctx context.Context) (contract.WaitStatus, error) {
	source, target, err := m.collect(ctx)
	if err == nil {
		err = cmp.Or(m.Fence(ctx), m.checkPaused(source))
	}
	if err == nil && source.cluster(m.Ref) == nil && target.cluster(m.Ref) != nil {
		err = failure.New(failure.WrongStatus, "the Cluster %s has gone from %s in the middle of the move", m.Key(), m.From.Name)
	}
	if err == nil && source.Namespace != nil && target.Namespace == nil {
		err = client.IgnoreAlreadyExists(m.To.Kube.Create(ctx,
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: source.Namespace.Name, Labels: source.Namespace.Labels}}))
	}
	if err != nil {
		return contract.WaitStatus{}, err
	}
	p := &pass{Move: m, target: target, began: time.Now(), uids: map[types.UID]types.UID{}}
	needed := slices.Concat(source.Own, source.Shared)
	for _, level := range levels(needed) {
		err := each(level, func(o *manifest.Object) error { return p.copy(ctx, o, slices.Contains(source.Shared, o)) })
		if err != nil || time.Since(p.began) > passTime {
			return waiting("%d of %d objects copied", len(p.uids), len(needed)), ignoreConflict(err)
		}
	}
	gone := slices.DeleteFunc(target.Own, func(o *manifest.Object) bool { return source.all[keyOf(o)] != nil })
	if p.changed+len(gone) > 0 {
		return waiting("the comparison of %d objects", len(needed)), m.To.destroy(ctx, gone)
	}
	return done, nil
}

func (m Move) checkPaused(source Objects) error {
	if going := deleting(source); going != "" {
		return failure.New(failure.Busy, "the deletion of %s began just as %s was paused; move it again once that has ended", going, m.Name)
	}
	for _, o := range source.Own {
		paused, _, _ := unstructured.NestedBool(o.Object, "spec", "paused")
		if pausable(o) && hosts.MoveOf(o) != m.Move || kindOf(o) == clusterKind && !paused {
			return failure.New(failure.Busy,
				"%s has been made or resumed in the middle of the move; move the cluster again", manifest.Name(o))
		}
	}
	return nil
}

// content returns an object's fields, without its metadata and its status.
func content(o *manifest.Object) map[string]any {
	fields := maps.Clone(o.Object)
	delete(fields, "metadata")
	delete(fields, "status")
	return fields
}

// copy leaves a shared object that the target has as it is.
func (p *pass) copy(ctx context.Context, o *manifest.Object, shared bool) error {
	if time.Since(p.began) > passTime {
		return nil
	}
	wanted, there := p.wanted(o), p.target.all[keyOf(o)]
	var err error
	switch {
	case there == nil:
		there = wanted.DeepCopy()
		there.SetFinalizers(o.GetFinalizers())
		err = p.note(o, p.To.Kube.Create(ctx, there, manager))
	case !shared && len(differences(wanted, there)) > 0:
		wanted.SetResourceVersion(there.GetResourceVersion())
		there = wanted.DeepCopy()
		there.SetFinalizers(o.GetFinalizers())
		if err = p.note(o, p.To.Kube.Update(ctx, there, manager)); err == nil && len(differences(wanted, there)) > 0 {
			err = failure.New(failure.Rejected, "the management cluster %s does not keep %s of %s; is its provider older?",
				p.To.Name, differences(wanted, there)[0], manifest.Name(o))
		}
	}
	if err == nil && (!shared || managedByMove(there)) {
		if err = p.copyStatus(ctx, o, there); err == nil {
			err = p.copyManagers(ctx, o, there)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uids[o.GetUID()] = there.GetUID()
	return err
}

// note counts a write, and explains its error.
func (p *pass) note(o *manifest.Object, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if kindOf(o) != leaseKind {
		p.changed++
	}
	if ignoreConflict(err) == nil {
		return err
	}
	return applier.Applier{}.Explain(o, err)
}

// wanted returns an object as the target is to have it. An owner that does not move is dropped, or the copy would be collected.
func (p *pass) wanted(o *manifest.Object) *manifest.Object {
	wanted := &manifest.Object{Object: content(o)}
	wanted.SetNamespace(o.GetNamespace())
	wanted.SetName(o.GetName())
	wanted.SetLabels(o.GetLabels())
	wanted.SetAnnotations(o.GetAnnotations())
	p.mu.Lock()
	defer p.mu.Unlock()
	var owners []metav1.OwnerReference
	for _, owner := range o.GetOwnerReferences() {
		if owner.UID = p.uids[owner.UID]; owner.UID != "" {
			owners = append(owners, owner)
		}
	}
	wanted.SetOwnerReferences(owners)
	return wanted
}

// differences returns the fields that a copy lacks. More owners are no difference.
func differences(wanted, there *manifest.Object) []string {
	fields := slices.DeleteFunc(applier.Differences(wanted.Object, there.Object, ""), func(path string) bool {
		return strings.HasPrefix(path, "metadata.ownerReferences") || path == "metadata.resourceVersion"
	})
	for _, owner := range wanted.GetOwnerReferences() {
		if !slices.ContainsFunc(there.GetOwnerReferences(), func(has metav1.OwnerReference) bool { return has.UID == owner.UID }) {
			return append(fields, "metadata.ownerReferences")
		}
	}
	return fields
}

// copyStatus spares the target from working out what only the source can know, such as that a control plane has been initialized.
// A host's report counts as being of no spec, until the host has reported there.
func (p *pass) copyStatus(ctx context.Context, o, there *manifest.Object) error {
	status, _, _ := unstructured.NestedMap(o.Object, "status")
	walk(status, func(holder map[string]any, field string) {
		switch {
		case field != "observedGeneration":
		case holder[field] == o.GetGeneration() && kindOf(o) != hostKind:
			holder[field] = there.GetGeneration()
		default:
			delete(holder, field)
		}
	})
	lacking := slices.ContainsFunc(applier.Differences(status, there.Object["status"], ""), func(path string) bool {
		// Its own controllers write these, even while it is paused.
		return !strings.HasPrefix(path, "conditions[") && path != "observedGeneration"
	})
	if !lacking {
		return nil
	}
	return p.To.Kube.Status().Patch(ctx, there, replacing("/status", status, there.GetUID()), manager)
}

// replacing returns a patch that sets one field of the object that has a UID.
func replacing[T any](path string, value T, uid types.UID) client.Patch {
	encoded, _ := json.Marshal(value) // it has come from JSON
	return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil,
		`[{"op": "test", "path": "/metadata/uid", "value": %q}, {"op": "add", "path": %q, "value": %s}]`, uid, path, encoded))
}

func managedByMove(o *manifest.Object) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == string(manager) })
}

// copyManagers gives each field back to the manager that has applied it, which could otherwise never remove it again.
func (p *pass) copyManagers(ctx context.Context, o, there *manifest.Object) error {
	managers := o.GetManagedFields()
	applied := slices.ContainsFunc(managers, func(f metav1.ManagedFieldsEntry) bool {
		return f.Operation == metav1.ManagedFieldsOperationApply
	})
	if !applied || !managedByMove(there) {
		return nil
	}
	// The source's own are from pausing it, or from an earlier move.
	managers = slices.DeleteFunc(managers, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == string(manager) })
	encoded, err := json.Marshal(managers)
	if err != nil {
		return err
	}
	p.mu.Lock()
	for _, owner := range o.GetOwnerReferences() {
		encoded = bytes.ReplaceAll(encoded, []byte(owner.UID), []byte(cmp.Or(p.uids[owner.UID], owner.UID)))
	}
	p.mu.Unlock()
	return p.To.Kube.Patch(ctx, there, replacing("/metadata/managedFields", json.RawMessage(encoded), there.GetUID()), manager)
}
