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
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/server/auth"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	yamlType = "application/yaml"
	// minKubeconfigTTL is the least that Kubernetes' TokenRequest takes.
	minKubeconfigTTL = 10 * time.Minute
)

type kubeconfigRequest struct {
	Named

	TTL     string `query:"ttl" doc:"Such as 1h. Default: 8h."`
	Role    string `query:"role" enum:"viewer,editor,admin" doc:"A lesser role than the caller's own."`
	Gateway bool   `query:"gateway" doc:"Gives one with no secret, which goes through Slipway in the name of whoever uses it."`
}

func (s *Server) inspectionRoutes() {
	handle(s, read("/kubeconfig", "getKubeconfig", "Get a short-lived kubeconfig with the caller's role", resource.Viewer, yamlType).
		recorded(resource.CredentialIssued), s.kubeconfig)
	handle(s, read("/site-values", "getSiteValues", "Get the resolved values of the cluster's revision", resource.Viewer, yamlType),
		s.siteValues)
	handle(s, read("/diagnosis", "diagnoseCluster", "Get the tree of machines and hosts, and what blocks it", resource.Viewer, ""),
		s.diagnose)
	handle(s, read("/support-bundle", "getSupportBundle",
		"Get conditions, events, logs and histories, with no secret", resource.Editor, bundleType).recorded(resource.CredentialIssued),
		s.supportBundle)
}

func (s *Server) kubeconfig(ctx context.Context, in *kubeconfigRequest) (*file, error) {
	c, err := s.find(ctx, in.Named)
	if err != nil {
		return nil, err
	}
	answer, config := &file{ContentType: yamlType}, kubeconfig.Config{}
	switch {
	case in.Gateway && in.Role+in.TTL != "":
		err = invalid("gateway", "cannot be given with role or ttl, since such a kubeconfig goes by the token of whoever uses it")
	case in.Gateway:
		config, err = s.gatewayKubeconfig(ctx, c)
		note(ctx, "for the gateway, with no secret in it")
	case c.Resolved.Imported && c.Resolved.Gateway():
		err = invalid("gateway", "is required, since Slipway knows no address of %s but its tunnel; give --gateway", c.Name)
	default:
		var expires time.Time
		config, expires, err = s.issueKubeconfig(ctx, c, in)
		answer.Expires = expires.UTC().Format(http.TimeFormat)
	}
	if err != nil {
		return nil, err
	}
	name := c.Name
	if c.Organization != cluster.DefaultOrganization {
		name = c.Organization + "-" + c.Name
	}
	answer.Body, err = config.YAML(name)
	return answer, err
}

func (s *Server) issueKubeconfig(ctx context.Context, c postgres.Cluster, in *kubeconfigRequest) (kubeconfig.Config, time.Time, error) {
	own := auth.RoleIn(callerOf(ctx), in.Org)
	role, settings := cmp.Or(resource.Access(in.Role), own), s.Config.API
	ttl, ttlErr := time.ParseDuration(cmp.Or(in.TTL, settings.KubeconfigTTL.String()))
	if ttlErr != nil || ttl < minKubeconfigTTL || ttl > settings.MaxKubeconfigTTL {
		ttlErr = invalid("ttl", "must be a duration from %s to %s", minKubeconfigTTL, settings.MaxKubeconfigTTL)
	}
	if err := cmp.Or(need(auth.Rank(own) >= auth.Rank(role), role), ttlErr, checkNotForgotten(c)); err != nil {
		return kubeconfig.Config{}, time.Time{}, err
	}
	w, err := s.Inspector.Reach(ctx, c)
	if err != nil {
		return kubeconfig.Config{}, time.Time{}, err
	}
	defer w.Close()
	config, expires, err := w.IssueKubeconfig(ctx, c.ID, inCluster(role), ttl)
	note(ctx, "as "+string(inCluster(role))+" until "+expires.UTC().Format(time.RFC3339))
	if err != nil && failure.ReasonOf(err) == "" {
		err = failure.New(failure.Unavailable, "%s is %s, and its API does not answer: %s", c.Name, c.Status, redact.Text(err.Error()))
	}
	return config, expires, err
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
	diagnosis, err := s.Management.Of(c).Diagnostics.Diagnose(ctx, c.Ref())
	if err != nil {
		return nil, err
	}
	op, err := s.DB.Operations.Get(ctx, c.LastOperation)
	if diagnosis.Blocking = cmp.Or(diagnosis.Blocking, op.WaitingFor); diagnosis.Blocking == "" && op.Failure != nil {
		diagnosis.Blocking = op.Failure.Message
	}
	diagnosis.Blocking = cmp.Or(diagnosis.Blocking, c.Health.Message)
	if site, _ := s.DB.Tunnels.Site(ctx, c.ID); c.Resolved.Gateway() && site.Disconnected() {
		// All that Cluster API has to say follows from that.
		diagnosis.Blocking = site.String()
	} else if err == nil && c.Resolved.OwnHosts() && (op.Kind != operation.RestoreCluster || op.EndedAt != nil) {
		var snapshot management.Snapshot
		snapshot, err = s.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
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
