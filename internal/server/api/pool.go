package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// poolWait is how long a change of a pool may take, workers or not. After that it is not made.
const poolWait = 40 * time.Second

// InPool names a host of an organization's pool.
type InPool struct {
	InOrganization

	Host string `path:"host" maxLength:"63"`
}

type poolHostBody struct {
	InPool

	RawBody []byte
}

type assignment struct {
	Named
	Conditions

	Host    string `path:"host" maxLength:"63"`
	RawBody []byte
}

func (s *Server) poolRoutes() {
	const poolPath = organizationPath + "/pool"
	handle(s, route{
		method: http.MethodGet, path: poolPath + "/hosts", id: "listPoolHosts", role: resource.Viewer,
		summary: "List the hosts of the organization's pool",
	}, s.listPoolHosts)
	handle(s, route{
		method: http.MethodPost, path: poolPath + "/join-command", id: "issuePoolJoinCommand", role: resource.Editor,
		summary: "Issue or extend the pool's token, and get the shell line that enrols a host with it",
		takes:   reflect.TypeFor[resource.PoolJoinRequest](), audit: resource.CredentialIssued,
	}, s.poolJoinCommand)
	handle(s, route{
		method: http.MethodPatch, path: poolPath + "/hosts/{host}/labels", id: "labelPoolHost", role: resource.Editor,
		summary: "Set and remove labels of a host in the pool", takes: reflect.TypeFor[resource.LabelChange](),
	}, s.labelPoolHost)
	handle(s, route{
		method: http.MethodDelete, path: poolPath + "/hosts/{host}", id: "removePoolHost", role: resource.Editor,
		summary: "Have a host that is not assigned leave the pool, and remove its agent",
	}, func(ctx context.Context, in *InPool) (*struct{}, error) {
		_, err := s.changePoolHost(ctx, *in, operation.PoolInput{Action: operation.RemovePoolHost})
		return nil, err
	})
	handle(s, starts(operation.AssignHost, http.MethodPost, clusterPath+"/hosts/{host}/assign", "assignHost",
		"Give a cluster a host from the organization's pool", reflect.TypeFor[resource.HostAssignment]()), s.assignHost)
}

func (s *Server) listPoolHosts(ctx context.Context, in *InOrganization) (*body[resource.Page[resource.PoolHost]], error) {
	pool, err := s.DB.Organizations.Pool(ctx, in.Org)
	if err != nil {
		return nil, err
	}
	all, err := s.Management.Home.HostPools.List(ctx, pool)
	var described []resource.PoolHost
	for _, h := range all {
		described = append(described, management.DescribePoolHost(h))
	}
	return whole(described, err)
}

// changePool has a worker make the change, since the API has no right to.
func (s *Server) changePool(ctx context.Context, input operation.PoolInput) error {
	run, err := s.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: "pool-" + input.Action + "-" + strings.ToLower(rand.Text()[:8]), TaskQueue: s.Config.Temporal.TaskQueue,
		WorkflowExecutionTimeout: poolWait, StaticSummary: input.Action + " in the pool of " + input.Organization,
		Memo: map[string]any{contract.MemoKey: contract.Origin{Requester: callerOf(ctx).Name}},
	}, operation.ChangeHostPool, input)
	if err != nil {
		return err
	}
	if err := run.Get(ctx, nil); err != nil {
		if failed := temporalclient.FailureOf(err); failed.Reason != failure.Unavailable {
			return failed
		}
		return err
	}
	return nil
}

func (s *Server) changePoolHost(ctx context.Context, in InPool, input operation.PoolInput) (ownership.Ref, error) {
	input.Organization, input.Host = in.Org, strings.ToLower(in.Host)
	pool, err := s.DB.Organizations.Pool(ctx, in.Org)
	if err == nil {
		_, err = s.Management.Home.HostPools.Get(ctx, pool, input.Host)
	}
	if err != nil {
		return pool, err
	}
	return pool, s.changePool(ctx, input)
}

func (s *Server) labelPoolHost(ctx context.Context, in *poolHostBody) (*body[resource.PoolHost], error) {
	change, problems := document.Decode[resource.LabelChange](in.RawBody)
	if problems.Merge(cluster.ValidateLabels("set", change.Set)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	pool, err := s.changePoolHost(ctx, in.InPool, operation.PoolInput{Action: operation.LabelPoolHost, Labels: change})
	if err != nil {
		return nil, err
	}
	h, err := s.Management.Home.HostPools.Get(ctx, pool, strings.ToLower(in.Host))
	return ok(management.DescribePoolHost(h), err)
}

func (s *Server) poolJoinCommand(ctx context.Context, in *organizationBody) (*body[resource.JoinCommand], error) {
	request, problems := document.Decode[resource.PoolJoinRequest](in.RawBody)
	problems.Merge(cluster.ValidateLabels("labels", request.Labels))
	operation.ParseTokenTTL(request.TTL, &problems)
	_, noGateway := s.Management.Home.Gateway.Server()
	pool, err := s.DB.Organizations.Pool(ctx, in.Org)
	if err := cmp.Or(failure.Refuse(problems), noGateway, err); err != nil {
		return nil, err
	}
	err = s.changePool(ctx, operation.PoolInput{
		Organization: in.Org, Action: operation.IssuePoolToken, TTL: request.TTL, Rotate: request.Rotate,
	})
	if err != nil {
		return nil, err
	}
	tokens, err := s.Management.Home.Enrolment.Tokens(ctx, pool)
	token, live := tokens[enrolment.PoolName]
	if err != nil || !live {
		return nil, cmp.Or(err, invalid("ttl", "is so short that the token has already expired"))
	}
	joinConfig, err := s.Management.Home.Gateway.JoinConfig(ctx, pool.Scope(enrolment.PoolName), token)
	if err != nil {
		return nil, err
	}
	joinConfig.Labels = labels.Set(request.Labels).String()
	return s.joinLine(ctx, joinConfig, token.Expires)
}

func (s *Server) assignHost(ctx context.Context, in *assignment) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.AssignHost, target: in.target()}
	return start(ctx, s, o, fmt.Append(in.RawBody, in.Host), func(*startRequest) (operation.AssignInput, error) {
		request, err := decode[resource.HostAssignment](in.RawBody)
		if err == nil {
			_, err = s.findWithHosts(ctx, in.Named)
		}
		return operation.AssignInput{Target: in.target(), Host: strings.ToLower(in.Host), Role: request.Role}, err
	})
}

// checkPoolIsEmpty keeps an organization from being deleted while it has hosts, which nobody could then remove.
func (s *Server) checkPoolIsEmpty(ctx context.Context, organization string) error {
	pool, err := s.DB.Organizations.Pool(ctx, organization)
	if err != nil {
		return err
	}
	all, err := s.Management.Home.HostPools.List(ctx, pool)
	if len(all) > 0 {
		return failure.New(failure.InUse, "the pool of %s still has hosts, such as %s; run slipway hosts pool remove for each first",
			organization, all[0].Name)
	}
	return err
}
