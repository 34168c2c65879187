package standin

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/transport"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/workload"
)

// A call is a request for objects of one kind.
type call struct {
	*request.RequestInfo

	kind   schema.GroupVersionKind
	labels labels.Selector
	fields fields.Selector
	body   []byte
}

func (c *Cluster) serve(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	if info.Resource == "selfsubjectaccessreviews" {
		// There are no roles here, so this is all that tells a stand-in from a proxy that ignores impersonation.
		allowed := r.Header.Get(transport.ImpersonateGroupHeader) == workload.GroupOf(resource.Admin)
		return json.NewEncoder(w).Encode(authorizationv1.SelfSubjectAccessReview{
			Status: authorizationv1.SubjectAccessReviewStatus{Allowed: allowed},
		})
	}
	k, err := readCall(r, info)
	switch {
	case err != nil:
		return err
	case k.Verb == "watch":
		return c.watch(w, r, k)
	case k.Subresource == "portforward":
		c.forward(w, r, k.Name)
		return nil
	case k.Subresource == "token":
		status := authenticationv1.TokenRequestStatus{Token: Token(c.key), ExpirationTimestamp: metav1.NewTime(time.Now().Add(time.Hour))}
		return json.NewEncoder(w).Encode(authenticationv1.TokenRequest{Status: status})
	}
	c.mu.Lock()
	answer, err := c.do(k)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(answer)
}

func readCall(r *http.Request, info *request.RequestInfo) (call, error) {
	k, version := call{RequestInfo: info}, schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}
	resources := served[version.String()]
	i := slices.IndexFunc(resources, func(known metav1.APIResource) bool { return known.Name == info.Resource })
	if i < 0 {
		return k, apierrors.NewNotFound(k.resource(), info.Name)
	}
	if k.kind = version.WithKind(resources[i].Kind); !resources[i].Namespaced {
		k.Namespace = ""
	}
	var errs [3]error
	k.labels, errs[0] = labels.Parse(r.URL.Query().Get("labelSelector"))
	k.fields, errs[1] = fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	k.body, errs[2] = io.ReadAll(r.Body)
	return k, errors.Join(errs[:]...)
}

func (k call) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.APIGroup, Resource: k.Resource}
}

func (k call) matches(o *object) bool {
	node, _, _ := unstructured.NestedString(o.Object, "spec", "nodeName")
	return o.GetKind() == k.kind.Kind && (k.Namespace == "" || k.Namespace == o.GetNamespace()) &&
		(k.Name == "" || k.Name == o.GetName()) &&
		k.labels.Matches(labels.Set(o.GetLabels())) && k.fields.Matches(fields.Set{"metadata.name": o.GetName(), "spec.nodeName": node})
}

func (c *Cluster) do(k call) (*object, error) {
	found := c.find(k.matches)
	switch {
	case k.Verb == "list" || k.Verb == "deletecollection":
		list := &object{Object: map[string]any{"items": found}}
		list.SetGroupVersionKind(k.kind.GroupVersion().WithKind(k.kind.Kind + "List"))
		list.SetResourceVersion(strconv.Itoa(len(c.log)))
		for _, o := range found {
			if k.Verb != "list" {
				c.remove(o)
			}
		}
		return list, nil
	case k.Verb == "create" || k.Verb == "patch" && len(found) == 0:
		return c.write(k, k.body, false)
	case len(found) == 0:
		return nil, apierrors.NewNotFound(k.resource(), k.Name)
	case k.Verb == "update":
		return c.write(k, k.body, true)
	case k.Verb == "patch":
		// Every kind of patch is taken as a merge patch.
		old, _ := found[0].MarshalJSON()
		merged, err := jsonpatch.MergePatch(old, k.body)
		if err != nil {
			return nil, err
		}
		return c.write(k, merged, true)
	case k.Verb == "delete":
		c.remove(found[0])
	}
	return found[0], nil
}

func (c *Cluster) write(k call, body []byte, replace bool) (*object, error) {
	typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, &k.kind, nil)
	if err != nil {
		return nil, err
	}
	o := objectOf(k.kind.Kind, typed)
	o.SetGroupVersionKind(k.kind)
	o.SetNamespace(k.Namespace)
	switch {
	case o.GetName() == "":
		return nil, apierrors.NewNotFound(k.resource(), k.Name)
	case !replace && c.objects[keyOf(o.GetKind(), k.Namespace, o.GetName())] != nil:
		return nil, apierrors.NewAlreadyExists(k.resource(), o.GetName())
	}
	c.put(o)
	return o, nil
}

func (c *Cluster) watch(w http.ResponseWriter, r *http.Request, k call) error {
	var pending []event
	next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	c.mu.Lock()
	if next > len(c.log) {
		c.mu.Unlock()
		return apierrors.NewResourceExpired("the stand-in has been restarted")
	}
	if streamed := r.URL.Query().Get("sendInitialEvents") == "true"; streamed || next == 0 {
		for _, o := range c.find(k.matches) {
			pending = append(pending, event{watch.Added, o})
		}
		if next = len(c.log); streamed {
			end := &object{}
			end.SetGroupVersionKind(k.kind)
			end.SetResourceVersion(strconv.Itoa(next))
			end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
			pending = append(pending, event{watch.Bookmark, end})
		}
	}
	for {
		pending = append(pending, slices.DeleteFunc(slices.Clone(c.log[next:]), func(e event) bool { return !k.matches(e.Object) })...)
		next = len(c.log)
		changed := c.changed
		c.mu.Unlock()
		for _, e := range pending {
			_ = json.NewEncoder(w).Encode(e)
		}
		pending = nil
		_ = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
			return nil
		case <-changed:
			c.mu.Lock()
		}
	}
}
