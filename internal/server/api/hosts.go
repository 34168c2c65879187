package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

type roleRequest struct {
	Named

	Role string `query:"role" required:"true" doc:"control-plane, or a pool's name."`
}

type hostCommand struct {
	Named
	Conditions

	Host  string `path:"host" maxLength:"63"`
	Force bool   `query:"force" doc:"For removal: skips the drain, and does not wait for a host that is silent."`
}

func (s *Server) hostRoutes() {
	const hostPath = clusterPath + "/hosts/{host}"
	handle(s, read("/hosts", "listHosts", "List a cluster's own hosts, and its roles", resource.Viewer, ""), s.listHosts)
	handle(s, read("/host-settings", "getHostSettings", "Get what a host is checked against", resource.Viewer, "application/json"),
		s.hostSettings)
	handle(s, read("/bootstrap-kubeconfig", "getBootstrapKubeconfig",
		"Get a role's live token, as a bootstrap kubeconfig", resource.Editor, yamlType).recorded(resource.CredentialIssued),
		s.bootstrapKubeconfig)
	handle(s, read("/join-command", "getJoinCommand",
		"Get the shell line that enrols a host with a role's live token", resource.Editor, "").recorded(resource.CredentialIssued),
		s.joinCommand)
	handle(s, starts(operation.IssueBootstrapToken, http.MethodPost, clusterPath+"/bootstrap-kubeconfig",
		"issueBootstrapToken", "Issue or renew a role's token", reflect.TypeFor[resource.BootstrapTokenRequest]()), s.issueToken)
	handle(s, starts(operation.RemoveHost, http.MethodDelete, hostPath, "removeHost", "Drain, wipe and forget a host", nil),
		s.hostCommand(operation.RemoveHost))
	handle(s, starts(operation.ReplaceHost, http.MethodPost, hostPath+"/replace", "replaceHost", "Move a host's machine to a spare", nil),
		s.hostCommand(operation.ReplaceHost))
	handle(s, starts(operation.ReinstateHost, http.MethodPost, hostPath+"/reinstate", "reinstateHost",
		"Put a host that was set aside back into use", nil), s.hostCommand(operation.ReinstateHost))
	s.maintenanceRoutes()
}

func (s *Server) findWithHosts(ctx context.Context, in Named) (postgres.Cluster, error) {
	c, err := s.find(ctx, in)
	if err == nil && !c.Resolved.OwnHosts() {
		err = failure.New(failure.WrongStatus, "%s does not run on own hosts", c.Name)
	}
	return c, err
}

func (s *Server) listHosts(ctx context.Context, in *Named) (*body[resource.Hosts], error) {
	c, err := s.findWithHosts(ctx, *in)
	if err != nil {
		return nil, err
	}
	all, err := s.Management.Of(c).Hosts.List(ctx, c.Ref())
	if err != nil {
		return nil, err
	}
	tokens, err := s.Management.Of(c).Enrolment.Tokens(ctx, c.Ref())
	return ok(management.DescribeHosts(all, c.Resolved.Roles(), c.Resolved.Sizes(), tokens), err)
}

func (s *Server) hostSettings(ctx context.Context, in *Named) (*file, error) {
	c, err := s.findWithHosts(ctx, *in)
	if err != nil {
		return nil, err
	}
	settings, _ := render.HostSettings(c.Resolved)
	data, err := json.Marshal(settings)
	return &file{ContentType: "application/json", Body: data}, err
}

func (s *Server) issueToken(ctx context.Context, in *clusterChange) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.IssueBootstrapToken, target: in.target()}
	return start(ctx, s, o, in.RawBody, func(*startRequest) (operation.TokenInput, error) {
		request, err := decode[resource.BootstrapTokenRequest](in.RawBody)
		if err == nil {
			_, err = s.findWithHosts(ctx, in.Named)
		}
		return operation.TokenInput{Target: in.target(), Role: request.Role, TTL: request.TTL, Renew: request.Renew}, err
	})
}

func (s *Server) hostCommand(workflow string) func(context.Context, *hostCommand) (*started, error) {
	return func(ctx context.Context, in *hostCommand) (*started, error) {
		input := operation.HostInput{Target: in.target(), Host: strings.ToLower(in.Host), Force: in.Force}
		o := startRequest{Conditions: in.Conditions, workflow: workflow, target: in.target()}
		return start(ctx, s, o, fmt.Append(nil, input), func(*startRequest) (operation.HostInput, error) {
			_, err := s.findWithHosts(ctx, in.Named)
			return input, err
		})
	}
}

func (s *Server) joinConfig(ctx context.Context, in *roleRequest) (enrolment.JoinConfig, time.Time, error) {
	var none enrolment.JoinConfig
	c, err := s.findWithHosts(ctx, in.Named)
	if err != nil {
		return none, time.Time{}, err
	}
	if err := operation.CheckRole(c, in.Role); err != nil {
		return none, time.Time{}, err
	}
	tokens, err := s.Management.Of(c).Enrolment.Tokens(ctx, c.Ref())
	token, live := tokens[in.Role]
	if err != nil || !live {
		return none, time.Time{}, cmp.Or(err, failure.New(failure.NotFound,
			"the role %s has no live token; issue one with: slipway join-command %s --role %[1]s", in.Role, c.Name))
	}
	note(ctx, "for "+in.Role+" until "+token.Expires.UTC().Format(time.RFC3339))
	if c.Resolved.Gateway() {
		join, err := s.Management.Of(c).Gateway.JoinConfig(ctx, c.Ref().Scope(in.Role), token)
		return join, token.Expires, err
	}
	join, err := s.Management.Of(c).Enrolment.JoinConfig(ctx, c.Ref().Scope(in.Role), token)
	return join, token.Expires, err
}

func (s *Server) bootstrapKubeconfig(ctx context.Context, in *roleRequest) (*file, error) {
	joinConfig, expires, err := s.joinConfig(ctx, in)
	if err != nil {
		return nil, err
	}
	data, err := joinConfig.Kubeconfig()
	if err == nil {
		data, err = yaml.JSONToYAML(data)
	}
	return &file{ContentType: yamlType, Expires: expires.UTC().Format(http.TimeFormat), Body: data}, err
}

func (s *Server) joinCommand(ctx context.Context, in *roleRequest) (*body[resource.JoinCommand], error) {
	joinConfig, expires, err := s.joinConfig(ctx, in)
	if err != nil {
		return nil, err
	}
	return s.joinLine(ctx, joinConfig, expires)
}

func (s *Server) joinLine(ctx context.Context, joinConfig enrolment.JoinConfig, expires time.Time) (*body[resource.JoinCommand], error) {
	agents, err := s.Agents.List(s.address(ctx))
	if err != nil || len(agents) == 0 {
		return nil, cmp.Or(err, failure.New(failure.Unavailable,
			"the server has no slipway-agent-linux-ARCH to give to hosts; an operator must put one beside slipway, or set api.agents"))
	}
	command, err := joinConfig.JoinCommand(agents)
	return ok(resource.JoinCommand{Command: command, Expires: expires}, err)
}

// serveAgent needs no token, since the binaries are no secret.
func (s *Server) serveAgent(w http.ResponseWriter, r *http.Request) {
	if arch := r.PathValue("arch"); enrolment.Architectures[arch] != "" {
		http.ServeFile(w, r, s.Agents.Path(arch))
	} else {
		http.NotFound(w, r)
	}
}
