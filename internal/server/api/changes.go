package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/storage/postgres"
)

type organizationChange struct {
	InOrganization
	Conditions

	RawBody []byte
}

type clusterChange struct {
	Named
	Conditions

	RawBody []byte
}

type clusterUpdate struct {
	Named
	Conditions

	InWindow       bool `header:"Slipway-In-Window" doc:"Begins each disruptive step only in the cluster's maintenance window, and outside freezes."`
	RevertRollouts bool `header:"Slipway-Revert-Rollouts" doc:"Takes a file although it undoes what a rollout or an automatic patch has done."`
	RawBody        []byte
}

// A clusterCommand is a change that has no body.
type clusterCommand struct {
	Named
	Conditions
}

// Deletion says how a cluster is to be deleted.
type Deletion struct {
	Named

	Force           bool `query:"force" doc:"Gets past dead hosts and stuck finalizers. It does not override deletionProtection or the check for Helm releases."`
	DeleteWorkloads bool `query:"deleteWorkloads" doc:"Deletes it although it has Helm releases that Slipway did not install."`
}

func (d Deletion) input() operation.DeleteInput {
	return operation.DeleteInput{Target: d.target(), Force: d.Force, DeleteWorkloads: d.DeleteWorkloads}
}

type deleteRequest struct {
	Deletion
	Conditions
}

// starts returns the route of a kind of operation.
func starts(kind, method, path, id, summary string, takes reflect.Type) route {
	r := change(method, path, id, summary, takes)
	r.role = operation.KindOf(kind).Role
	return r
}

// change returns a route that starts or steers a workflow. That records the change in the audit log.
func change(method, path, id, summary string, takes reflect.Type) route {
	return route{
		method: method, path: path, id: id, summary: summary, role: resource.Editor, status: http.StatusAccepted, takes: takes,
		audit: notAudited,
	}
}

func (s *Server) changeRoutes() {
	spec := reflect.TypeFor[cluster.Spec]()
	handle(s, starts(operation.CreateCluster, http.MethodPost, clustersPath, "createCluster", "Create a cluster", spec), s.create)
	s.importRoutes()
	handle(s, starts(operation.UpdateCluster, http.MethodPut, clusterPath, "updateCluster", "Give a cluster a new file", spec), s.replace)
	handle(s, starts(operation.UpdateCluster, http.MethodPatch, clusterPath, "patchCluster",
		"Change a cluster's file with a merge patch (RFC 7396)", reflect.TypeFor[json.RawMessage]()), s.patch)
	handle(s, starts(operation.DeleteCluster, http.MethodDelete, clusterPath,
		"deleteCluster", "Delete a cluster, or forget an imported one", nil), s.delete)
	handle(s, change(http.MethodPost, clusterPath+"/retry", "retryCluster", "Start the operation that failed again", nil), s.retry)
	handle(s, change(http.MethodPost, clusterPath+"/install", "installCluster",
		"Start the install of a cluster that has install: manual", nil).recorded(resource.OperationSteered), s.install)
	handle(s, starts(operation.PauseCluster, http.MethodPost, clusterPath+"/pause", "pauseCluster",
		"Stop Cluster API from changing a cluster", nil), s.command(operation.PauseCluster))
	handle(s, starts(operation.ResumeCluster, http.MethodPost, clusterPath+"/resume", "resumeCluster",
		"Let Cluster API change a paused cluster again", nil), s.command(operation.ResumeCluster))
	handle(s, route{
		method: http.MethodPost, path: clustersPath + ":plan", id: "planCluster", role: resource.Viewer,
		summary: "Say what applying a file would do", takes: spec, audit: notAudited,
	}, s.plan)
	handle(s, route{
		method: http.MethodGet, path: clusterPath + "/delete-plan", id: "planDelete", role: resource.Viewer,
		summary: "Say what a delete would remove",
	}, s.planDelete)
}

// readSpec reads a cluster file that was sent to a path. The file can leave out what the path says.
func readSpec(raw []byte, at Named) (cluster.Spec, document.Problems) {
	spec, problems := document.Decode[cluster.Spec](raw)
	if spec.Organization != "" && spec.Organization != at.Org {
		problems.Add("organization", "is %q, but the request is for %s", spec.Organization, at.Org)
	}
	if spec.Name != "" && at.Name != "" && spec.Name != at.Name {
		problems.Add("name", "cannot be changed from %q; make a new cluster for that", at.Name)
	}
	spec.Organization, spec.Name = at.Org, cmp.Or(at.Name, spec.Name)
	problems.Merge(cluster.Validate(spec))
	return spec, problems
}

// review evaluates a file before a workflow gets it, which also keeps a pasted secret out of Temporal.
// The workflow evaluates it again, under the cluster's lock.
func (s *Server) review(ctx context.Context, spec cluster.Spec, problems document.Problems, c postgres.Cluster) (planner.Plan, error) {
	c.ID = cmp.Or(c.ID, "cluster-id")
	if admission.Large(spec, &c) {
		release, err := s.Operations.LargeFiles.Take(ctx, spec.Organization)
		if err != nil {
			return planner.Plan{}, failure.New(failure.RateLimited,
				"the organization has too many large files waiting to be checked; try again")
		}
		defer release()
	}
	return s.Reviewer.Review(ctx, s.DB, spec, problems, c)
}

func (s *Server) create(ctx context.Context, in *organizationChange) (*started, error) {
	spec, problems := readSpec(in.RawBody, Named{Org: in.Org})
	o := startRequest{
		Conditions: in.Conditions, workflow: operation.CreateCluster, target: contract.Target{Name: spec.Name, Organization: in.Org},
	}
	canonical, _ := json.Marshal(spec)
	return start(ctx, s, o, fmt.Append(canonical, problems), func(*startRequest) (cluster.Spec, error) {
		// The same file again may be a retry, which must be evaluated with what the cluster has.
		c, _ := s.find(ctx, Named{Org: in.Org, Name: spec.Name})
		if !cluster.Same(c.Spec, spec) {
			c = postgres.Cluster{ID: c.ID}
		}
		_, err := s.review(ctx, spec, problems, c)
		return spec, err
	})
}

func (s *Server) replace(ctx context.Context, in *clusterUpdate) (*started, error) {
	return s.update(ctx, in, func(postgres.Cluster, *startRequest) ([]byte, error) { return in.RawBody, nil })
}

func (s *Server) patch(ctx context.Context, in *clusterUpdate) (*started, error) {
	// A patch has only what its sender means to change.
	in.RevertRollouts = true
	return s.update(ctx, in, func(c postgres.Cluster, o *startRequest) ([]byte, error) {
		patch, err := decode[json.RawMessage](in.RawBody)
		if err != nil {
			return nil, err
		}
		if len(patch) == 0 || patch[0] != '{' {
			return nil, invalid("", "a merge patch is a mapping of the fields to change")
		}
		stored, err := json.Marshal(c.Spec)
		if err != nil {
			return nil, err
		}
		// The patch is merged here, so the file that it was merged with must still be the cluster's.
		if entityTag(o.IfMatch) == "" {
			o.IfMatch = c.ETag()
		}
		return jsonpatch.MergePatch(stored, patch)
	})
}

func (s *Server) update(
	ctx context.Context, in *clusterUpdate, file func(postgres.Cluster, *startRequest) ([]byte, error),
) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.UpdateCluster, target: in.target()}
	o.inWindow, o.reverts = in.InWindow, in.RevertRollouts
	return start(ctx, s, o, in.RawBody, func(o *startRequest) (cluster.Spec, error) {
		c, err := s.find(ctx, in.Named)
		if err == nil {
			err = c.Matches(entityTag(o.IfMatch))
		}
		if err != nil {
			return cluster.Spec{}, err
		}
		raw, err := file(c, o)
		if err != nil {
			return cluster.Spec{}, err
		}
		spec, problems := readSpec(raw, in.Named)
		if len(problems) == 0 && !o.reverts {
			overtaken, err := operation.Overtaken(ctx, s.DB, c, spec)
			if err := cmp.Or(err, operation.RefuseOvertaken(overtaken)); err != nil {
				return spec, err
			}
		}
		_, err = s.review(ctx, spec, problems, c)
		return spec, err
	})
}

func (s *Server) delete(ctx context.Context, in *deleteRequest) (*started, error) {
	o := startRequest{Conditions: in.Conditions, workflow: operation.DeleteCluster, target: in.target()}
	return start(ctx, s, o, fmt.Append(nil, in.input()), func(*startRequest) (operation.DeleteInput, error) {
		// A cluster that is not in the record may be a create that has yet to be accepted.
		_, err := s.find(ctx, in.Named)
		if failure.ReasonOf(err) == failure.NotFound && cluster.ValidateName("", in.Name) == nil {
			err = nil
		}
		return in.input(), err
	})
}

// command returns the handler of an operation whose input is only its cluster.
func (s *Server) command(workflow string) func(context.Context, *clusterCommand) (*started, error) {
	return func(ctx context.Context, in *clusterCommand) (*started, error) {
		o := startRequest{Conditions: in.Conditions, workflow: workflow, target: in.target()}
		return start(ctx, s, o, nil, func(*startRequest) (contract.Target, error) {
			_, err := s.find(ctx, in.Named)
			return in.target(), err
		})
	}
}

// retry starts the same kind of operation as the one that left the cluster in an error.
func (s *Server) retry(ctx context.Context, in *clusterCommand) (*started, error) {
	return start(ctx, s, startRequest{Conditions: in.Conditions, target: in.target()}, nil, func(o *startRequest) (json.RawMessage, error) {
		c, err := s.find(ctx, in.Named)
		if err != nil {
			return nil, err
		}
		last, err := s.Operations.ToRetry(ctx, c)
		if err != nil {
			return nil, err
		}
		switch described := s.describeOperation(ctx, last); {
		case !described.Ended():
			return nil, failure.New(failure.Busy,
				"%s is held by the operation %s, which is still running; wait for it, or run slipway cancel %[1]s", c.Name, last.ID)
		case described.State == resource.Succeeded:
			return nil, failure.New(failure.WrongStatus,
				"%s is %s, and the last operation that changed it succeeded, so there is nothing to retry", c.Name, c.Status)
		}
		o.workflow, o.IfMatch, o.reverts = last.Kind, cmp.Or(o.IfMatch, c.ETag()), true
		o.inWindow = last.Acceptance.InWindow
		return s.Operations.RetryInput(ctx, c, last)
	})
}

// install signals the create that is under way. Sent early, the signal waits for its step.
func (s *Server) install(ctx context.Context, in *Named) (*started, error) {
	c, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	op, err := s.DB.Operations.Get(ctx, c.LastOperation)
	if err != nil {
		return nil, err
	}
	described := s.describeOperation(ctx, op)
	switch {
	case described.Ended() && cluster.NeverRan(c.Status):
		return nil, failure.New(failure.WrongStatus, "the create of %s has stopped; run slipway retry %[1]s first", c.Name)
	case described.Ended() || !op.Acceptance.ManualInstall:
		return nil, failure.New(failure.WrongStatus, "%s is %s, and is not waiting for slipway install", c.Name, c.Status)
	}
	err = s.Temporal.SignalWorkflow(ctx, op.WorkflowID, "", operation.InstallSignal, nil)
	return &started{Location: "/v1/operations/" + op.ID, Body: described}, err
}
