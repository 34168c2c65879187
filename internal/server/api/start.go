package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// acceptWait is how long a request waits for a worker to take or refuse its operation.
const acceptWait = 5 * time.Second

// Conditions are the headers of a request for a change.
type Conditions struct {
	Key     string `header:"Idempotency-Key" maxLength:"255" doc:"A request that repeats a key gets the first one's operation."`
	IfMatch string `header:"If-Match" maxLength:"100" doc:"The ETag that the cluster must still have."`
}

// started is the answer to a request for a change.
type started struct {
	Location string `header:"Location"`
	Body     resource.Operation
}

// A startRequest is a workflow to start.
type startRequest struct {
	Conditions

	workflow string
	target   contract.Target
	// unique is part of the workflow's ID. It is the same for requests that have one key.
	unique string
	// inWindow and reverts are for an update's origin.
	inWindow, reverts bool
}

// id returns the workflow's ID. With a key, it depends on nothing else, so that the key's use for
// another request is noticed.
func (o startRequest) id() string {
	if o.Key != "" {
		return "request-" + o.unique
	}
	return operation.KindOf(o.workflow).Verb + "-" + o.target.Name + "-" + o.unique
}

// start starts an operation, unless its key has been seen, and waits briefly for it to be accepted.
// request is all of what was asked that the target does not say. prepare checks it, and returns the
// workflow's input. It is not called for a repeat, since what was valid may not be now.
func start[Input any](
	ctx context.Context, s *Server, o startRequest, request []byte, prepare func(*startRequest) (Input, error),
) (*started, error) {
	origin := contract.Origin{Requester: callerOf(ctx).Name, Source: eventOf(ctx).Source}
	o.unique = strings.ToLower(rand.Text()[:8])
	if o.Key != "" {
		o.unique = fmt.Sprintf("%x", sha256.Sum256([]byte(s.Config.Temporal.TaskQueue+"/"+o.target.Organization+"/"+o.Key)))[:32]
		origin.Digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", o.Key, o.workflow, o.target.Name, request)))[:32]
		if seen, err := postgres.Optional(s.DB.Operations.Get(ctx, o.id())); err != nil {
			return nil, err
		} else if seen != nil {
			return s.outcome(ctx, o, origin.Digest)
		}
	}
	input, err := prepare(&o)
	if err != nil {
		return nil, err
	}
	// A retry learns its kind only in prepare.
	role := operation.KindOf(o.workflow).Role
	if err := allow(callerOf(ctx), o.target.Organization, role, noOrganization(o.target.Organization)); err != nil {
		return nil, err
	}
	origin.Target, origin.IfMatch, origin.Server = o.target, entityTag(o.IfMatch), s.address(ctx)
	origin.InWindow, origin.Reverts = o.inWindow, o.reverts
	_, err = s.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: o.id(), TaskQueue: s.Config.Temporal.TaskQueue,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo:          map[string]any{contract.MemoKey: origin},
		StaticSummary: operation.KindOf(o.workflow).Verb + " " + o.target.Organization + "/" + o.target.Name,
		TypedSearchAttributes: temporal.NewSearchAttributes(temporalclient.ClusterName.ValueSet(o.target.Name),
			temporalclient.Organization.ValueSet(o.target.Organization), temporalclient.Phase.ValueSet(string(cluster.Pending))),
	}, o.workflow, input)
	if _, repeated := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); err != nil && !repeated {
		return nil, err
	}
	return s.outcome(ctx, o, origin.Digest)
}

var tagDecoration = regexp.MustCompile(`^W/|"`)

// entityTag takes a tag with or without its quotes, which shells tend to eat.
func entityTag(header string) string {
	if header = tagDecoration.ReplaceAllString(strings.TrimSpace(header), ""); header == "" || header == "*" {
		return ""
	}
	return `"` + header + `"`
}

// outcome returns the operation once it has been accepted, or as it is when that takes too long.
// One that was refused is the request's error.
func (s *Server) outcome(ctx context.Context, o startRequest, digest string) (*started, error) {
	out := &started{Location: "/v1/operations/" + url.PathEscape(o.id())}
	reused := invalid("Idempotency-Key", "has been used for another request; give each request a key of its own")
	for deadline, pause := time.Now().Add(acceptWait), 10*time.Millisecond; time.Now().Before(deadline); pause = min(pause*3/2,
		250*time.Millisecond) {
		// The workflow has started, so a database that is down must not make the request look failed.
		bounded, cancel := context.WithDeadline(ctx, deadline)
		op, err := s.DB.Operations.Get(bounded, o.id())
		cancel()
		switch {
		case err != nil:
			time.Sleep(pause)
		case op.Digest != digest || op.Organization != o.target.Organization && op.Organization != "":
			return nil, reused
		case op.State == resource.Refused:
			return nil, op.Failure
		default:
			out.Body = s.operationOf(op)
			return out, nil
		}
	}
	run, err := s.Temporal.LatestRun(ctx, o.id(), "")
	if err != nil {
		return nil, err
	} else if temporalclient.OriginOf(run).Digest != digest {
		return nil, reused
	}
	out.Body = s.unaccepted(ctx, run)
	return out, nil
}
