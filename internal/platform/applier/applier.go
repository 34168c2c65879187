// Package applier applies objects so that doing it twice, or late, does no harm: it changes only
// what carries its owner label, and never takes an object back to an older revision.
package applier

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/redact"
)

// Secrets are values by the names that placeholders use.
type Secrets map[string]string

// Fill returns a JSON value with each placeholder replaced by its secret.
func (s Secrets) Fill(value any) any {
	return manifest.MapText(value, func(text string) any {
		return cluster.PlaceholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
			return s[cluster.PlaceholderPattern.FindStringSubmatch(placeholder)[1]]
		})
	})
}

// Redact returns text without the secrets.
func (s Secrets) Redact(text string) string {
	return redact.Text(text, slices.Collect(maps.Values(s))...)
}

// An Applier applies one revision of one owner's objects.
type Applier struct {
	Client client.Client
	// Label and Owner are the key and the value of the owner label.
	Label, Owner string
	Revision     ownership.Revision
	Secrets      Secrets
}

// Prepare returns the object as it is applied: labelled, and with its secrets filled in.
func (a Applier) Prepare(object *manifest.Object) *manifest.Object {
	prepared := &manifest.Object{}
	prepared.Object, _ = a.Secrets.Fill(object.Object).(map[string]any)
	// The server keeps only data, so only that can be compared, and owned by a field manager.
	if text, found, _ := unstructured.NestedStringMap(prepared.Object, "stringData"); found && object.GetKind() == "Secret" {
		for key, value := range text {
			_ = unstructured.SetNestedField(prepared.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
		}
		delete(prepared.Object, "stringData")
	}
	prepared.SetLabels(labels.Merge(prepared.GetLabels(), labels.Set{a.Label: a.Owner}))
	prepared.SetAnnotations(labels.Merge(prepared.GetAnnotations(), labels.Set{ownership.RevisionAnnotation: a.Revision.String()}))
	return prepared
}

// Get returns the live counterpart of an object, or nil if there is none.
func (a Applier) Get(ctx context.Context, object *manifest.Object) (*manifest.Object, error) {
	live := &manifest.Object{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := a.Client.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// Owns reports whether a live object has the owner label.
func (a Applier) Owns(live client.Object) bool { return live.GetLabels()[a.Label] == a.Owner }

// Newer reports whether a live object is of a later revision.
func (a Applier) Newer(live client.Object) bool {
	return ownership.ParseRevision(live.GetAnnotations()[ownership.RevisionAnnotation]).Stamp > a.Revision.Stamp
}

// Apply creates or updates an object, and returns it as the server has it then.
func (a Applier) Apply(ctx context.Context, object *manifest.Object) (*manifest.Object, error) {
	var applied *manifest.Object
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := a.Get(ctx, object)
		applied = a.Prepare(object)
		switch {
		case err != nil:
			return err
		case live == nil:
		case !a.Owns(live):
			return failure.New(failure.NotOurs,
				"%s exists, and Slipway did not make it; remove it, or label it %s=%s to hand it over, then retry",
				manifest.Name(object), a.Label, a.Owner)
		case a.Newer(live):
			return failure.New(failure.Superseded, "%s is of a later revision than %d; apply the cluster.yaml of the cluster's repository",
				manifest.Name(object), a.Revision.Number)
		default:
			// What was just checked still holds when the write lands.
			applied.SetResourceVersion(live.GetResourceVersion())
		}
		return a.Send(ctx, applied)
	})
	return applied, a.Explain(object, err)
}

// Send applies a prepared object, and overwrites it with the answer.
func (a Applier) Send(ctx context.Context, prepared *manifest.Object, options ...client.ApplyOption) error {
	options = append(options, client.FieldOwner(ownership.FieldManager), client.ForceOwnership)
	return a.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(prepared), options...)
}

// Explain sorts an error about an object into one to retry or a failure, with no secret in it.
func (a Applier) Explain(object *manifest.Object, err error) error {
	if err == nil || failure.ReasonOf(err) != "" {
		return err
	}
	message := a.Secrets.Redact(err.Error())
	// The server answers a field that its schema lacks with a 500.
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(message, "failed to create typed patch object") ||
		apierrors.IsForbidden(err) && strings.Contains(message, "denied the request") {
		// The server quotes values in more ways than can be masked.
		if text, _ := object.MarshalJSON(); cluster.PlaceholderPattern.Match(text) {
			message = "it holds a secret, so the reason is left out" + a.Secrets.Redact(fieldsAtFault(err))
			if Immutable(err.Error()) {
				message += "; a field is immutable"
			}
		}
		return failure.New(failure.Rejected, "%s was rejected: %s", manifest.Name(object), message)
	}
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster does not serve %s of %s (if that is a typo, cancel and apply a corrected file): %w",
			object.GetKind(), object.GetAPIVersion(), err)
	}
	return fmt.Errorf("%s: %s", manifest.Name(object), message)
}

// immutable has the ways in which Kubernetes says that a field cannot change. They share no reason or code.
var immutable = regexp.MustCompile(
	`immutable|may not change|cannot change roleRef|updates to statefulset spec|updates to \w+ are forbidden`)

// Immutable reports whether a message of the API server refuses the change of a field for good.
func Immutable(message string) bool { return immutable.MatchString(message) }

func fieldsAtFault(err error) (fields string) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			fields += fmt.Sprintf("; %s: %s", cause.Field, cause.Type)
		}
	}
	return fields
}

// Drift says how the live object differs from the one given, or nothing if applying would not
// change it. It names fields and never their values.
func (a Applier) Drift(ctx context.Context, object *manifest.Object) (string, error) {
	live, err := a.Get(ctx, object)
	if err != nil {
		return "", a.Explain(object, err)
	}
	wanted := a.Prepare(object)
	switch {
	case live == nil:
		return manifest.Name(object) + " is missing", nil
	case a.Newer(live):
		return manifest.Name(object) + " is of a later revision than Slipway's record", nil
	case len(Differences(wanted.Object, live.Object, "")) == 0:
		return "", nil
	}
	// A webhook may have put what was asked for in another form, so ask what applying would make.
	if object.GroupVersionKind().Group != "" {
		if err := a.Send(ctx, wanted, client.DryRunAll); err != nil {
			return "", a.Explain(object, err)
		}
	}
	fields := slices.DeleteFunc(Differences(wanted.Object, live.Object, ""), func(path string) bool {
		moves := strings.HasPrefix(path, "status") || strings.HasPrefix(path, "metadata")
		return moves && !strings.HasPrefix(path, "metadata.labels") && !strings.HasPrefix(path, "metadata.annotations")
	})
	if slices.Sort(fields); len(fields) == 0 {
		return "", nil
	}
	return manifest.Name(object) + " differs in " + strings.Join(fields[:min(len(fields), 5)], ", "), nil
}

// Differences returns the paths at which live lacks what wanted has. More in live is no difference.
func Differences(wanted, live any, path string) []string {
	var paths []string
	switch w := wanted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range w {
			paths = append(paths, Differences(value, fields[key], strings.TrimPrefix(path+"."+key, "."))...)
		}
	case []any:
		items, _ := live.([]any)
		if len(items) != len(w) {
			return []string{path}
		}
		for i, item := range w {
			paths = append(paths, Differences(item, items[i], fmt.Sprintf("%s[%d]", path, i))...)
		}
	default:
		if wanted != live {
			return []string{path}
		}
	}
	return paths
}

// Delete deletes a live object if it has the owner label and is of no later revision. Gone is success.
func (a Applier) Delete(ctx context.Context, live client.Object) error {
	if !a.Owns(live) || a.Newer(live) || !live.GetDeletionTimestamp().IsZero() {
		return nil
	}
	return client.IgnoreNotFound(a.Client.Delete(ctx, live,
		client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy("Background")))
}
