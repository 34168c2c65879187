package temporalclient

import (
	"context"
	"errors"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
)

// LatestRun returns the latest run of a workflow, or nil if Temporal has none. With firstRunID, it is nil
// also if the ID has since been used for another workflow.
func (c *Client) LatestRun(ctx context.Context, workflowID, firstRunID string) (*workflowpb.WorkflowExecutionInfo, error) {
	description, err := c.WorkflowService().DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: c.namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: workflowID},
	})
	if _, none := errors.AsType[*serviceerror.NotFound](err); none {
		return nil, nil
	}
	if run := description.GetWorkflowExecutionInfo(); firstRunID == "" || run.GetFirstRunId() == firstRunID {
		return run, err
	}
	return nil, err
}

// PendingError returns the error for which Temporal is retrying one of a run's activities, or "" if it knows of none.
func (c *Client) PendingError(ctx context.Context, run *commonpb.WorkflowExecution) string {
	description, _ := c.WorkflowService().DescribeWorkflowExecution(ctx,
		&workflowservice.DescribeWorkflowExecutionRequest{Namespace: c.namespace, Execution: run})
	for _, pending := range description.GetPendingActivities() {
		if last := pending.GetLastFailure(); last.GetApplicationFailureInfo() != nil {
			return last.GetMessage()
		}
	}
	return ""
}

// IsOpen reports whether a run exists and has not closed.
func IsOpen(run *workflowpb.WorkflowExecutionInfo) bool {
	return run.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING || run.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED
}

// AbandonedFailure is the failure of an operation whose run has closed, or is gone, without ending it.
func AbandonedFailure(run *workflowpb.WorkflowExecutionInfo) *failure.Error {
	how := "is gone from Temporal"
	if run != nil {
		how = "closed as " + run.GetStatus().String()
	}
	return &failure.Error{Reason: failure.Abandoned, Message: "its workflow " + how + " before it had finished"}
}

// CancelRequested reports whether a run has been asked to stop.
func (c *Client) CancelRequested(ctx context.Context, workflowID, runID string) (bool, error) {
	description, err := c.DescribeWorkflow(ctx, workflowID, runID)
	return err == nil && description.RawResponse.GetWorkflowExtendedInfo().GetCancelRequested(), err
}

// OriginOf returns what the API put in a run's memo. It is zero for a run that another client started.
func OriginOf(run *workflowpb.WorkflowExecutionInfo) contract.Origin {
	var origin contract.Origin
	if payload := run.GetMemo().GetFields()[contract.MemoKey]; payload != nil {
		_ = converter.GetDefaultDataConverter().FromPayload(payload, &origin)
	}
	return origin
}

// Cancel asks an operation's workflow to stop. One that has closed is no error.
func (c *Client) Cancel(ctx context.Context, workflowID, firstRunID, reason string) error {
	_, err := c.WorkflowService().RequestCancelWorkflowExecution(ctx, &workflowservice.RequestCancelWorkflowExecutionRequest{
		Namespace: c.namespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: workflowID},
		FirstExecutionRunId: firstRunID, Identity: "slipway", Reason: reason,
	})
	if _, closed := errors.AsType[*serviceerror.NotFound](err); closed {
		return nil
	}
	return err
}

// ListRuns returns every run that a visibility query finds.
func ListRuns(ctx context.Context, c client.Client, query string) ([]*workflowpb.WorkflowExecutionInfo, error) {
	var runs []*workflowpb.WorkflowExecutionInfo
	for request := (&workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1000}); ; {
		page, err := c.ListWorkflow(ctx, request)
		runs = append(runs, page.GetExecutions()...)
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return runs, err
		}
	}
}

// History returns all of a run's events so far.
func History(ctx context.Context, c client.Client, workflowID, runID string) (*historypb.History, error) {
	var history historypb.History
	for events := c.GetWorkflowHistory(ctx, workflowID, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		history.Events = append(history.Events, event)
	}
	return &history, nil
}

// StartOf returns the first event of a run, which has its input and who started it.
func (c *Client) StartOf(ctx context.Context, workflowID, runID string) (*historypb.WorkflowExecutionStartedEventAttributes, error) {
	history := c.GetWorkflowHistory(ctx, workflowID, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !history.HasNext() {
		return nil, errors.New("the workflow has no history")
	}
	first, err := history.Next()
	return first.GetWorkflowExecutionStartedEventAttributes(), err
}

// Notify signals a workflow that a wait may be over. One that has closed is no error.
func (c *Client) Notify(ctx context.Context, workflowID, signal string, status contract.WaitStatus) error {
	err := c.SignalWorkflow(ctx, workflowID, "", signal, status)
	if _, closed := errors.AsType[*serviceerror.NotFound](err); closed {
		return nil
	}
	return err
}

// StartOnce starts a workflow on Slipway's own behalf, and reports whether none has had its ID before.
func StartOnce[Input any](
	ctx context.Context, c *Client, id, verb string, origin contract.Origin, workflow string, input Input,
) (bool, error) {
	_, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: c.TaskQueue, Memo: map[string]any{contract.MemoKey: origin},
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		StaticSummary: verb + " " + origin.Organization + "/" + origin.Name,
	}, workflow, input)
	if _, repeated := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); repeated {
		return false, nil
	}
	return err == nil, err
}
