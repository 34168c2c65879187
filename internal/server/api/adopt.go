package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
)

func (s *Server) adoptionRoutes() {
	takes := reflect.TypeFor[resource.Adoption]()
	handle(s, starts(operation.AdoptCluster, http.MethodPost, clustersPath+":adopt", "adoptCluster",
		"Take over a cluster that plain Cluster API has made", takes), s.adopt)
	handle(s, route{
		method: http.MethodPost, path: clustersPath + ":plan-adoption", id: "planAdoption", role: resource.Operator, takes: takes,
		summary: "Say what adopting a cluster would make of it", audit: notAudited,
	}, s.planAdoption)
	handle(s, starts(operation.ReleaseCluster, http.MethodPost, clusterPath+"/release", "releaseCluster",
		"Let a cluster go, still running", nil), s.command(operation.ReleaseCluster))
}

func (s *Server) adopt(ctx context.Context, in *organizationChange) (*started, error) {
	request, problems := document.Decode[resource.Adoption](in.RawBody)
	problems.Merge(cluster.ValidateName("name", request.Name))
	o := startRequest{
		Conditions: in.Conditions, workflow: operation.AdoptCluster, target: contract.Target{Name: request.Name, Organization: in.Org},
	}
	return start(ctx, s, o, in.RawBody, func(*startRequest) (operation.AdoptInput, error) {
		return operation.AdoptInput{Adoption: request, Organization: in.Org}, failure.Refuse(problems)
	})
}

func (s *Server) planAdoption(ctx context.Context, in *organizationChange) (*body[resource.AdoptionPlan], error) {
	request, err := decode[resource.Adoption](in.RawBody)
	if err != nil {
		return nil, err
	}
	result, c, err := s.Operations.PlanAdoption(ctx, operation.AdoptInput{Adoption: request, Organization: in.Org})
	return ok(resource.AdoptionPlan{
		ManagementCluster: c.Management, Spec: result.Plan.Asked, Kept: result.Kept, Warnings: result.Warnings, Obstacles: result.Obstacles,
	}, err)
}
