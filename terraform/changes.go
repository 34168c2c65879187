package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/slipway/client"
)

const requestTimeout = time.Minute

func (r *clusterResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	s, err := r.wanted(request.Plan.Raw)
	var op client.Operation
	if err == nil {
		op, err = r.startCreate(ctx, s.Spec)
	}
	if err != nil {
		report(&response.Diagnostics, "Could not create "+s.Name, err)
		return
	}
	err = r.follow(ctx, &response.Diagnostics, op, s.Timeouts.Create, s.waits())
	// An error would taint the cluster, and have the next apply destroy it.
	if ctx.Err() != nil {
		response.Diagnostics.AddWarning("The create of "+s.Name+" goes on", "The next apply waits for it.")
		err = nil
	}
	report(&response.Diagnostics, "The create of "+s.Name+" did not finish",
		errors.Join(err, r.save(ctx, &response.State, request.Plan.Raw, s.Spec)))
}

// startCreate finds the create of an apply that was killed before it saved anything, by its key. A
// cluster that another caller or another file made, or that has been changed since, is refused.
func (r *clusterResource) startCreate(ctx context.Context, spec client.Spec) (client.Operation, error) {
	api := r.api.In(spec.Organization)
	key, err := createKey(ctx, api, spec)
	if err != nil {
		return client.Operation{}, err
	}
	op, err := api.CreateCluster(ctx, spec, client.IdempotencyKey(key))
	if err == nil && op.Ended() {
		var c client.Cluster
		if c, err = api.Cluster(ctx, spec.Name); client.Reason(err) == client.ReasonNotFound {
			// That create was terminated before it was accepted.
			return api.CreateCluster(ctx, spec)
		} else if err == nil && same(c.Spec, spec) {
			return r.startUpdate(ctx, spec)
		} else if err == nil {
			err = &client.Error{Reason: client.ReasonNameTaken, Detail: spec.Name + " exists, and has been changed since it was made"}
		}
	}
	if client.Reason(err) == client.ReasonNameTaken {
		err = fmt.Errorf("%w. To manage that one here, import it as %s/%s", err, spec.Organization, spec.Name)
	}
	return op, err
}

// createKey is the same until the name has been deleted again, or a create of it refused.
func createKey(ctx context.Context, api *client.Client, spec client.Spec) (string, error) {
	caller, err := api.Caller(ctx)
	if err != nil {
		return "", err
	}
	organization, err := api.GetOrganization(ctx, spec.Organization)
	if err != nil {
		return "", err
	}
	epoch := organization.CreatedAt.UTC().String()
	for op, err := range api.Operations(ctx, spec.Name) {
		if err != nil && client.Reason(err) != client.ReasonNotFound {
			return "", err
		}
		if op.Kind == "DeleteCluster" && op.State == client.Succeeded || op.Kind == "CreateCluster" && op.State == client.Refused {
			epoch = op.ID
			break
		}
	}
	file, err := json.Marshal(spec)
	return fmt.Sprintf("terraform-%x", sha256.Sum256(fmt.Appendf(file, "%s %s", caller.Name, epoch))), err
}

// startUpdate returns the operation that takes a cluster to a file, or none if it is there.
func (r *clusterResource) startUpdate(ctx context.Context, spec client.Spec, options ...client.Option) (client.Operation, error) {
	plan, err := r.api.Plan(ctx, spec)
	switch {
	case err != nil || plan.Action == client.ActionNone:
		return client.Operation{}, err
	case plan.Action == client.ActionWait:
		return r.api.Operation(ctx, plan.Operation)
	}
	return r.api.UpdateCluster(ctx, spec, append(options, client.IfMatch(plan.ETag))...)
}

func (r *clusterResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	s, err := r.wanted(request.Plan.Raw)
	var op client.Operation
	var c client.Cluster
	if err == nil {
		c, err = r.find(ctx, request.State.Raw)
	}
	if err == nil && moves(s.Spec, c) {
		if op, err = r.api.In(c.Organization).MoveCluster(ctx, c.Name, s.ManagementCluster, client.IfMatch(c.ETag)); err == nil {
			err = r.follow(ctx, &response.Diagnostics, op, s.Timeouts.Update, true)
		}
	}
	// While a delete is stuck, force_delete can still be set.
	if err == nil && (!deleting(c) || !same(c.Spec, s.Spec)) {
		op, err = r.startUpdate(ctx, s.Spec, s.options()...)
	}
	if err == nil {
		err = errors.Join(r.follow(ctx, &response.Diagnostics, op, s.Timeouts.Update, s.waits()),
			r.save(ctx, &response.State, request.Plan.Raw, s.Spec))
		keepPlannedEndpoint(ctx, request.Plan, response)
	}
	report(&response.Diagnostics, "Could not change "+s.Name, err)
}

// moves reports whether management_cluster has been changed to another than the cluster is in.
func moves(wanted client.Spec, c client.Cluster) bool {
	return !slices.Contains([]string{"", c.ManagementCluster, c.Spec.ManagementCluster}, wanted.ManagementCluster)
}

// keepPlannedEndpoint leaves a new address to the next refresh, since Terraform refuses a result that differs from its plan.
// A cluster on the node-local balancer gets one when the control plane that it named has gone.
func keepPlannedEndpoint(ctx context.Context, plan tfsdk.Plan, response *resource.UpdateResponse) {
	var planned types.String
	at := path.Root("endpoint")
	if response.Diagnostics.Append(plan.GetAttribute(ctx, at, &planned)...); planned.ValueString() != "" {
		response.Diagnostics.Append(response.State.SetAttribute(ctx, at, planned)...)
	}
}

func (r *clusterResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	s, _ := decode[arguments](request.State.Raw)
	c, err := r.find(ctx, request.State.Raw)
	var op client.Operation
	if err == nil {
		op, err = r.api.In(c.Organization).DeleteCluster(ctx, c.Name,
			client.Deletion{Force: s.ForceDelete, DeleteWorkloads: s.DeleteWorkloads}, client.IfMatch(c.ETag))
	}
	if err == nil {
		err = r.follow(ctx, &response.Diagnostics, op, s.Timeouts.Delete, true)
	}
	if !errors.Is(err, errGone) {
		report(&response.Diagnostics, "Could not delete "+s.Name, err)
	}
}

// follow waits until an operation has been accepted, and with whole, until it has ended.
func (r *clusterResource) follow(
	ctx context.Context, diagnostics *diag.Diagnostics, op client.Operation, timeout string, whole bool,
) error {
	limit, err := time.ParseDuration(cmp.Or(timeout, "2h"))
	if err != nil || op.ID == "" {
		return err
	}
	waiting, stop := context.WithTimeout(ctx, limit)
	defer stop()
	op, err = r.api.Wait(waiting, op.ID, func(latest client.Operation, _ error) {
		if !whole && latest.State == client.Running {
			stop()
		}
	})
	if len(op.Leftovers) > 0 {
		diagnostics.AddWarning("Something of "+op.Cluster+" may be left", strings.Join(op.Leftovers, "\n"))
	}
	switch {
	case !whole && op.State == client.Running:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("after %s, the operation %s is still waiting for %s", limit, op.ID, cmp.Or(op.WaitingFor, "its next step"))
	}
	return err
}
