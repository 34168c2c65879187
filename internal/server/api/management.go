package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const managementPath = "/v1/management-clusters"

type managementAnswer = body[resource.ManagementCluster]

func (s *Server) managementRoutes() {
	const one = managementPath + "/{name}"
	operators := func(method, path, id, summary string, takes reflect.Type) route {
		return route{method: method, path: path, id: id, summary: summary, role: resource.Operator, takes: takes}
	}
	moves := reflect.TypeFor[resource.MoveRequest]()
	handle(s, operators(http.MethodGet, managementPath, "listManagementClusters", "List the management clusters, with their states", nil),
		func(ctx context.Context, _ *struct{}) (*body[resource.Page[resource.ManagementCluster]], error) {
			all, err := s.DB.ManagementClusters.List(ctx)
			if err != nil {
				return nil, err
			}
			return whole(s.describeManagement(ctx, all...))
		})
	handle(s, operators(http.MethodGet, one, "getManagementCluster", "Get a management cluster", nil),
		func(ctx context.Context, in *byName) (*managementAnswer, error) {
			return ok(s.managementCluster(ctx, in.Name))
		})
	handle(s, operators(http.MethodPut, one, "setManagementCluster", "Register a management cluster, or change its registration",
		reflect.TypeFor[resource.Registration]()), s.register)
	handle(s, operators(http.MethodDelete, one, "removeManagementCluster", "Forget a management cluster that has no clusters", nil),
		func(ctx context.Context, in *byName) (*struct{}, error) {
			return nil, s.Management.Remove(ctx, in.Name)
		})
	drain := operators(http.MethodPost, one+"/drain", "drainManagementCluster", "Move all that a management cluster has to another", moves)
	drain.status, drain.audit = http.StatusAccepted, notAudited
	handle(s, drain, s.drain)
	handle(s, operators(http.MethodDelete, one+"/drain", "uncordonManagementCluster",
		"Stop any drain, and let a management cluster take clusters again", nil), s.uncordon)
	handle(s, starts(operation.MoveCluster, http.MethodPost, clusterPath+"/move", "moveCluster",
		"Move a cluster to another management cluster", moves), s.move)
}

func (s *Server) findManagement(ctx context.Context, name string) (postgres.ManagementCluster, error) {
	m, err := s.DB.ManagementClusters.Get(ctx, name)
	if errors.Is(err, postgres.ErrNotFound) {
		err = registry.NotFound(name)
	}
	return m, err
}

func (s *Server) managementCluster(ctx context.Context, name string) (resource.ManagementCluster, error) {
	m, err := s.findManagement(ctx, name)
	if err != nil {
		return resource.ManagementCluster{}, err
	}
	described, err := s.describeManagement(ctx, m)
	return described[0], err
}

func (s *Server) describeManagement(ctx context.Context, all ...postgres.ManagementCluster) ([]resource.ManagementCluster, error) {
	counts, err := s.DB.ManagementClusters.CountClusters(ctx)
	described := make([]resource.ManagementCluster, len(all))
	var asking sync.WaitGroup
	for i, m := range all {
		asking.Go(func() {
			connection := s.Management.Named(m.Name)
			status := connection.Status(ctx)
			d := resource.ManagementCluster{
				Name: m.Name, Home: m.Home, State: status.State, Message: status.Message, Server: status.Server, HostsURL: m.HostsURL,
				Clusters: counts[m.Name], Capacity: m.Capacity, Drain: s.Operations.DrainOf(ctx, m), CreatedAt: m.CreatedAt,
			}
			if own, err := s.DB.Clusters.Get(ctx, m.ClusterID); err == nil {
				d.Cluster = own.Organization + "/" + own.Name
			}
			if status.State == resource.ManagementUp {
				providers, _ := connection.Providers.List(ctx)
				for _, p := range providers {
					d.Providers = append(d.Providers, p.Name+":"+p.Version)
				}
			}
			described[i] = d
		})
	}
	asking.Wait()
	return described, err
}

func (s *Server) register(ctx context.Context, in *bodyByName) (*managementAnswer, error) {
	registration, err := decode[resource.Registration](in.RawBody)
	if err != nil {
		return nil, err
	}
	warnings, err := s.Management.Register(ctx, in.Name, registration)
	if err != nil {
		return nil, err
	}
	described, err := s.managementCluster(ctx, in.Name)
	described.Warnings = warnings
	return ok(described, err)
}

// drain answers once a worker has begun it, or after a short while.
func (s *Server) drain(ctx context.Context, in *bodyByName) (*managementAnswer, error) {
	request, err := decode[resource.MoveRequest](in.RawBody)
	if err != nil {
		return nil, err
	}
	input := operation.DrainInput{Name: in.Name, MoveRequest: request}
	// A request that is repeated follows the drain that the first has started.
	m, err := s.Operations.CheckDrain(ctx, input, "")
	if err != nil && (failure.ReasonOf(err) != failure.Busy || m.Drain.To != request.To) {
		return nil, err
	}
	origin := contract.Origin{Requester: callerOf(ctx).Name, Source: eventOf(ctx).Source}
	run, err := s.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: s.drainID(in.Name), TaskQueue: s.Temporal.TaskQueue, Memo: map[string]any{contract.MemoKey: origin},
		StaticSummary: "drain " + in.Name + " to " + request.To,
	}, operation.DrainManagementCluster, input)
	if err != nil {
		return nil, err
	}
	started, err := s.Temporal.LatestRun(ctx, run.GetID(), "")
	if err != nil {
		return nil, err
	}
	begun := func(d *resource.Drain) bool { return d != nil && d.RunID == started.GetFirstRunId() }
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, acceptWait, true, func(ctx context.Context) (bool, error) {
		m, _ := s.DB.ManagementClusters.Get(ctx, in.Name)
		return begun(m.Drain), nil
	})
	described, err := s.managementCluster(ctx, in.Name)
	if !begun(described.Drain) {
		described.Drain = &resource.Drain{
			To: request.To, State: resource.Running, Message: "waiting for a worker", Requester: origin.Requester, StartedAt: time.Now(),
			WorkflowID: run.GetID(), RunID: started.GetFirstRunId(),
		}
	}
	return ok(described, err)
}

func (s *Server) drainID(name string) string { return s.Temporal.TaskQueue + "-drain-" + name }

func (s *Server) uncordon(ctx context.Context, in *byName) (*struct{}, error) {
	m, err := s.findManagement(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	drain := cmp.Or(m.Drain, &resource.Drain{WorkflowID: s.drainID(in.Name)})
	if err := s.Temporal.Cancel(ctx, drain.WorkflowID, "", "cancelled by "+callerOf(ctx).Name); err != nil {
		return nil, err
	}
	return nil, s.DB.ManagementClusters.SetDrain(ctx, in.Name, nil)
}

func (s *Server) move(ctx context.Context, in *clusterChange) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.MoveCluster, target: in.target()}
	return start(ctx, s, o, in.RawBody, func(*startRequest) (operation.MoveInput, error) {
		request, err := decode[resource.MoveRequest](in.RawBody)
		if err == nil {
			_, err = s.find(ctx, in.Named)
		}
		return operation.MoveInput{Target: in.target(), MoveRequest: request}, err
	})
}
