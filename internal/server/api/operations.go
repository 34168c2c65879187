package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// openRunTTL is how long a workflow that Temporal said was open is taken to be so.
const openRunTTL = 2 * time.Second

// maxWorkflowID is the most bytes that Temporal takes.
const maxWorkflowID = 1000

type operationRequest struct {
	ID string `path:"id" maxLength:"1000"`
}

type operationsRequest struct {
	Named
	Paging
	Queued bool `query:"queued" doc:"Puts first the requests that no worker has accepted yet."`
}

func (s *Server) operationRoutes() {
	const path = "/v1/operations/{id}"
	handle(s, route{method: http.MethodGet, path: path, id: "getOperation", summary: "Get an operation", role: resource.Viewer},
		func(ctx context.Context, in *operationRequest) (*body[resource.Operation], error) {
			return ok(s.operation(ctx, in.ID, resource.Viewer))
		})
	handle(s, change(http.MethodPost, path+"/cancel", "cancelOperation", "Cancel an operation, which keeps what it has built", nil),
		s.cancel)
	handle(s, route{
		method: http.MethodGet, path: clusterPath + "/operations", id: "listOperations", role: resource.Viewer,
		summary: "List the operations on a name, newest first, those of deleted clusters too",
	}, s.listOperations)
}

// operation returns one from the record, or from Temporal if no worker has accepted it yet.
func (s *Server) operation(ctx context.Context, id string, role resource.Access) (resource.Operation, error) {
	missing := failure.New(failure.NotFound, "there is no operation %.100q", id)
	var described resource.Operation
	op, err := postgres.Optional(s.DB.Operations.Get(ctx, id))
	if err != nil {
		return described, err
	}
	if op == nil && len(id) > maxWorkflowID {
		return described, missing
	} else if op == nil {
		run, err := s.Temporal.LatestRun(ctx, id, "")
		ours := operation.KindOf(run.GetType().GetName()).Name != ""
		if err != nil || !ours || run.GetTaskQueue() != s.Config.Temporal.TaskQueue {
			return described, cmp.Or(err, missing)
		}
		// Another client's workflow ID is not always the operation's.
		if op, err = postgres.Optional(s.DB.Operations.OfRun(ctx, run.GetFirstRunId())); err != nil {
			return described, err
		} else if op == nil {
			described = s.unaccepted(ctx, run)
		}
	}
	if op != nil {
		described = s.describeOperation(ctx, *op)
	}
	eventOf(ctx).Organization = described.Organization
	return described, allow(callerOf(ctx), described.Organization, role, missing)
}

func (s *Server) cancel(ctx context.Context, in *operationRequest) (*started, error) {
	op, err := s.operation(ctx, in.ID, resource.Editor)
	switch {
	case err != nil:
		return nil, err
	case op.Ended() && op.State != resource.Cancelled:
		return nil, failure.New(failure.WrongStatus, "the operation %s has already ended, as %s", op.ID, op.State)
	}
	if role := operation.KindOf(op.Kind).Role; role == resource.Operator && !callerOf(ctx).Operator {
		return nil, need(false, role)
	}
	// Only now is it known whose the event is.
	steered := *eventOf(ctx)
	steered.Type, steered.Cluster = resource.OperationSteered, op.Cluster
	err = s.DB.Audit.Around(ctx, &steered, func() error {
		return s.Temporal.Cancel(ctx, op.WorkflowID, op.RunID, "cancelled by "+callerOf(ctx).Name)
	})
	return &started{Location: "/v1/operations/" + url.PathEscape(op.ID), Body: op}, err
}

func (s *Server) listOperations(ctx context.Context, in *operationsRequest) (*body[resource.Page[resource.Operation]], error) {
	after, err := in.after()
	if err != nil {
		return nil, err
	}
	var ops []postgres.Operation
	if cluster.ValidateName("", in.Name) == nil {
		if ops, err = s.DB.Operations.List(ctx, in.Org, in.Name, after, in.Limit+1); err != nil {
			return nil, err
		}
	}
	described := make([]resource.Operation, len(ops))
	for i, op := range ops {
		described[i] = s.describeOperation(ctx, op)
	}
	page := paged(described, in.Paging, func(op resource.Operation) string { return op.ID })
	if after == "" && in.Queued {
		page.Items = append(s.queued(ctx, in.Named), page.Items...)
	}
	if len(page.Items) == 0 && after == "" {
		if _, err := s.find(ctx, in.Named); err != nil {
			return nil, err
		}
	}
	return ok(page, nil)
}

// queued returns the requests for a name that no worker has accepted yet, newest first. While Temporal does not answer, it finds none.
func (s *Server) queued(ctx context.Context, in Named) []resource.Operation {
	if cluster.ValidateName("", in.Name) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	runs, _ := temporalclient.ListRuns(ctx, s.Temporal,
		fmt.Sprintf("ExecutionStatus = 'Running' AND Phase = '%s' AND Organization = '%s' AND ClusterName = '%s'",
			cluster.Pending, in.Org, in.Name))
	var queued []resource.Operation
	for _, run := range runs {
		if op, err := s.operation(ctx, run.GetExecution().GetWorkflowId(), resource.Viewer); err == nil && op.State == resource.Queued {
			queued = append(queued, op)
		}
	}
	slices.SortFunc(queued, func(a, b resource.Operation) int { return b.RequestedAt.Compare(a.RequestedAt) })
	return queued
}

// operationOf describes an operation as the record has it.
func (s *Server) operationOf(op postgres.Operation) resource.Operation {
	described := resource.Operation{
		ID: op.ID, Kind: op.Kind, Organization: op.Organization, Cluster: op.ClusterName, ClusterID: op.ClusterID, Requester: op.Requester,
		State: op.State, Steps: op.Steps, WaitingFor: op.WaitingFor,
		Warnings: op.Warnings(), Leftovers: op.Leftovers, Diagnosis: op.Diagnosis, Backup: op.Result.Backup,
		Unchanged:  op.Result.Unchanged || op.State == resource.Refused,
		WorkflowID: op.WorkflowID, RunID: op.FirstRunID, URL: s.link(op.WorkflowID, op.RunID),
		RequestedAt: op.RequestedAt, EndedAt: op.EndedAt,
	}
	if op.Failure != nil {
		described.Error = (*resource.Error)(problemOf(op.Failure))
	}
	return described
}

// describeOperation is operationOf, but shows as failed one whose workflow has closed without ending
// it, and has the sweep put the record right.
func (s *Server) describeOperation(ctx context.Context, op postgres.Operation) resource.Operation {
	seen, _ := s.watched.Get(op.ID)
	if at, _ := seen.(time.Time); op.EndedAt != nil || time.Since(at) < openRunTTL {
		return s.operationOf(op)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	run, err := s.Temporal.LatestRun(ctx, op.WorkflowID, op.FirstRunID)
	if err != nil || temporalclient.IsOpen(run) {
		s.watched.Add(op.ID, time.Now())
		return s.operationOf(op)
	}
	// It may have ended by itself just now.
	if latest, err := s.DB.Operations.Get(ctx, op.ID); err == nil && latest.EndedAt != nil {
		op = latest
	} else if err == nil {
		op.State, op.WaitingFor, op.Failure = resource.Failed, "", temporalclient.AbandonedFailure(run)
		sweep := s.Temporal.ScheduleClient().GetHandle(ctx, operation.ScheduleID(s.Temporal.TaskQueue, operation.Sweep))
		_ = sweep.Trigger(ctx, client.ScheduleTriggerOptions{})
	}
	return s.operationOf(op)
}

// unaccepted describes a workflow that the record does not have.
func (s *Server) unaccepted(ctx context.Context, run *workflowpb.WorkflowExecutionInfo) resource.Operation {
	origin, execution := temporalclient.OriginOf(run), run.GetExecution()
	op := postgres.Operation{
		ID: execution.GetWorkflowId(), WorkflowID: execution.GetWorkflowId(), FirstRunID: run.GetFirstRunId(), RunID: execution.GetRunId(),
		Kind: run.GetType().GetName(), Organization: origin.Organization, ClusterName: origin.Name, Requester: origin.Requester,
		State: resource.Queued, WaitingFor: "a worker to accept it", RequestedAt: run.GetStartTime().AsTime(),
	}
	if !temporalclient.IsOpen(run) {
		op.State, op.WaitingFor, op.EndedAt = resource.Failed, "", new(run.GetCloseTime().AsTime())
		op.Failure, op.Result.Unchanged = temporalclient.AbandonedFailure(run).Concluded(true, ""), true
	} else if cause := s.Temporal.PendingError(ctx, execution); cause != "" {
		op.WaitingFor = "a retry, because it could not be checked: " + cause
	}
	return s.operationOf(op)
}

func (s *Server) link(workflowID, runID string) string {
	settings := s.Config.Temporal
	if settings.UI == "" {
		return ""
	}
	latest := strings.TrimSuffix(settings.UI, "/") + "/namespaces/" + url.PathEscape(settings.Namespace) + "/workflows/" +
		url.PathEscape(workflowID)
	if runID == "" {
		return latest
	}
	return latest + "/" + runID + "/history"
}
