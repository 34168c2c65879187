// Package standin stands in for the APIs of simulated clusters, many behind one port. It stores and
// watches objects in memory, which is all that Cluster API and Slipway need. It has no controllers,
// no validation and no roles.
package standin

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// TokenPrefix begins every cluster's token, so that a leaked one can be found.
const TokenPrefix = "simulatedtoken"

// Token returns the bearer token of the cluster that is served at /key.
func Token(key string) string { return fmt.Sprintf("%s%x", TokenPrefix, sha256.Sum256([]byte(key))) }

// served has the resources of each group and version, as discovery lists them.
var served = map[string][]metav1.APIResource{
	"v1": {
		{Name: "namespaces", Kind: "Namespace"}, {Name: "nodes", Kind: "Node"}, {Name: "persistentvolumes", Kind: "PersistentVolume"},
		{Name: "pods", Kind: "Pod", Namespaced: true}, {Name: "services", Kind: "Service", Namespaced: true},
		{Name: "secrets", Kind: "Secret", Namespaced: true}, {Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		{Name: "serviceaccounts", Kind: "ServiceAccount", Namespaced: true},
	},
	"rbac.authorization.k8s.io/v1": {
		{Name: "clusterroles", Kind: "ClusterRole"}, {Name: "clusterrolebindings", Kind: "ClusterRoleBinding"},
	},
	"apps/v1": {
		{Name: "daemonsets", Kind: "DaemonSet", Namespaced: true}, {Name: "deployments", Kind: "Deployment", Namespaced: true},
	},
	"policy/v1":         {{Name: "poddisruptionbudgets", Kind: "PodDisruptionBudget", Namespaced: true}},
	"storage.k8s.io/v1": {{Name: "volumeattachments", Kind: "VolumeAttachment"}},
}

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// A Server serves a cluster at each /KEY. One comes into being when it is first asked for.
type Server struct {
	mu       sync.Mutex
	clusters map[string]*Cluster
}

// Cluster returns the one at /key.
func (s *Server) Cluster(key string) *Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clusters == nil {
		s.clusters = map[string]*Cluster{}
	}
	if s.clusters[key] == nil {
		s.clusters[key] = newCluster(key)
	}
	return s.clusters[key]
}

// Forget drops a cluster's objects.
func (s *Server) Forget(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clusters, key)
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	key, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	r.URL.Path = "/" + path
	info, err := requests.NewRequestInfo(r)
	switch {
	case r.Header.Get("Authorization") != "Bearer "+Token(key):
		err = apierrors.NewUnauthorized("the token is not this cluster's")
	case err != nil:
	case info.IsResourceRequest:
		err = s.Cluster(key).serve(w, r, info)
	default:
		err = s.Cluster(key).describe(w, path)
	}
	if err != nil {
		refusal, known := errors.AsType[*apierrors.StatusError](err)
		if !known {
			refusal = apierrors.NewBadRequest(err.Error())
		}
		refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
		w.WriteHeader(int(refusal.ErrStatus.Code))
		_ = json.NewEncoder(w).Encode(refusal.ErrStatus)
	}
}

// describe answers discovery.
func (c *Cluster) describe(w http.ResponseWriter, path string) error {
	out := json.NewEncoder(w)
	switch path {
	// In protobuf, nothing is a document with no schemas. Helm wants one.
	case "", "readyz", "openapi/v2":
		return nil
	case "version":
		return out.Encode(version.Info{GitVersion: c.version()})
	case "api":
		return out.Encode(metav1.APIVersions{Versions: []string{"v1"}})
	case "apis":
		var list metav1.APIGroupList
		for name := range served {
			if group, v, named := strings.Cut(name, "/"); named {
				only := metav1.GroupVersionForDiscovery{GroupVersion: name, Version: v}
				list.Groups = append(list.Groups, metav1.APIGroup{
					Name: group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only,
				})
			}
		}
		return out.Encode(list)
	}
	_, name, _ := strings.Cut(path, "/")
	list := metav1.APIResourceList{GroupVersion: name}
	for _, resource := range served[name] {
		resource.SingularName = strings.ToLower(resource.Kind)
		resource.Verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete"}
		list.APIResources = append(list.APIResources, resource)
	}
	if len(list.APIResources) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{}, path)
	}
	return out.Encode(list)
}
