package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/server/auth"
)

const (
	yamlType = "application/yaml"
	// minKubeconfigTTL is the least that Kubernetes' TokenRequest takes.
	minKubeconfigTTL = 10 * time.Minute
)

type kubeconfigRequest struct {
	Named

	TTL  string `query:"ttl" doc:"Such as 1h. Default: 8h."`
	Role string `query:"role" enum:"viewer,editor,admin" doc:"A lesser role than the caller's own."`
}

func (s *Server) inspectionRoutes() {
	handle(s, read("/kubeconfig", "getKubeconfig", "Get a short-lived kubeconfig with the caller's role", resource.Viewer, yamlType),
		s.kubeconfig)
	handle(s, read("/site-values", "getSiteValues", "Get the resolved values of the cluster's revision", resource.Viewer, yamlType),
		s.siteValues)
	handle(s, read("/diagnosis", "diagnoseCluster", "Get the tree of machines and hosts, and what blocks it", resource.Viewer, ""),
		s.diagnose)
	handle(s, read("/support-bundle", "getSupportBundle",
		"Get conditions, events, logs and histories, with no secret", resource.Editor, bundleType), s.supportBundle)
}

func (s *Server) kubeconfig(ctx context.Context, in *kubeconfigRequest) (*file, error) {
	c, err := s.find(ctx, in.Named)
	if err != nil {
		return nil, err
	}
	own := auth.RoleIn(callerOf(ctx), in.Org)
	role := cmp.Or(resource.Access(in.Role), own)
	if err := need(auth.Rank(own) >= auth.Rank(role), role); err != nil {
		return nil, err
	}
	if role == resource.Operator {
		role = resource.Admin
	}
	settings := s.Config.API
	ttl, err := time.ParseDuration(cmp.Or(in.TTL, settings.KubeconfigTTL.String()))
	if err != nil || ttl < minKubeconfigTTL || ttl > settings.MaxKubeconfigTTL {
		return nil, invalid("ttl", "must be a duration from %s to %s", minKubeconfigTTL, settings.MaxKubeconfigTTL)
	}
	// An account made now could come after the delete has removed Slipway's accounts.
	if c.Resolved.Imported && cluster.DeleteBegun(c.Status) {
		return nil, failure.New(failure.WrongStatus, "%s is %s", c.Name, c.Status)
	}
	w, err := s.Inspector.Reach(ctx, c)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	config, expires, err := w.IssueKubeconfig(ctx, c.ID, role, ttl)
	if err != nil && failure.ReasonOf(err) == "" {
		return nil, failure.New(failure.Unavailable,
			"%s is %s, and its API does not answer: %s", c.Name, c.Status, redact.Text(err.Error()))
	} else if err != nil {
		return nil, err
	}
	name := c.Name
	if c.Organization != cluster.DefaultOrganization {
		name = c.Organization + "-" + c.Name
	}
	data, err := config.YAML(name)
	return &file{ContentType: yamlType, Expires: expires.UTC().Format(http.TimeFormat), Body: data}, err
}

func (s *Server) siteValues(ctx context.Context, in *Named) (*file, error) {
	c, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	_, output, err := s.current(ctx, c)
	if err != nil {
		return nil, err
	}
	data, err := document.YAML(output.Values)
	return &file{ContentType: yamlType, Body: data}, err
}

func (s *Server) diagnose(ctx context.Context, in *Named) (*body[resource.Diagnosis], error) {
	c, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	diagnosis, err := s.Management.Diagnostics.Diagnose(ctx, c.Ref())
	if err != nil {
		return nil, err
	}
	op, err := s.DB.Operations.Get(ctx, c.LastOperation)
	if diagnosis.Blocking = cmp.Or(diagnosis.Blocking, op.WaitingFor); diagnosis.Blocking == "" && op.Failure != nil {
		diagnosis.Blocking = op.Failure.Message
	}
	diagnosis.Blocking = cmp.Or(diagnosis.Blocking, c.Health.Message)
	if err == nil && c.Resolved.OwnHosts() && (op.Kind != operation.RestoreCluster || op.EndedAt != nil) {
		var snapshot management.Snapshot
		snapshot, err = s.Management.Clusters.Snapshot(ctx, c.Ref())
		if way := inspect.WayOut(c, snapshot); !strings.Contains(diagnosis.Blocking, way) {
			diagnosis.Blocking = strings.TrimPrefix(diagnosis.Blocking+"; "+way, "; ")
		}
	}
	return ok(diagnosis, err)
}

// read returns the route of something below a cluster.
func read(path, id, summary string, role resource.Access, gives string) route {
	return route{method: http.MethodGet, path: clusterPath + path, id: id, summary: summary, role: role, gives: gives}
}
