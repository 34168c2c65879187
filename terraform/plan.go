package main

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
)

// ModifyPlan has the server check the file, and decides whether the cluster must be replaced or resumed.
func (r *clusterResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() {
		return
	}
	s, err := r.wanted(request.Plan.Raw)
	for _, timeout := range []string{s.Timeouts.Create, s.Timeouts.Update, s.Timeouts.Delete} {
		_, malformed := time.ParseDuration(cmp.Or(timeout, "1h"))
		err = errors.Join(err, malformed)
	}
	check, probe := request.Config.Raw.IsFullyKnown(), s.Spec
	if err == nil && request.State.Raw.IsNull() && check {
		// A cluster that has the name may be the one that this replaces.
		if _, absent := r.api.In(s.Organization).Cluster(ctx, s.Name); absent == nil {
			probe.Name = unusedName
		}
	} else if err == nil && !request.State.Raw.IsNull() {
		var c client.Cluster
		if c, err = r.find(ctx, request.State.Raw); err == nil {
			response.RequiresReplace = replacements(request, s.Spec, c)
			if moves(s.Spec, c) {
				probe.ManagementCluster = c.ManagementCluster
			}
			changed := !request.Plan.Raw.Equal(request.State.Raw)
			unfinished := !deleting(c) && (strings.HasSuffix(string(c.Status), "_ERROR") || s.waits() && c.Status != client.StatusRunning)
			// The cluster that replaces this one is planned, and checked, in a call of its own.
			check = check && changed && !deleting(c) && len(response.RequiresReplace) == 0
			if changed || unfinished || len(c.Health.Drift) > 0 {
				response.Plan.Raw = withUnknownOutputs(request.Plan.Raw, c)
			}
		}
	}
	if err == nil && check {
		if name := probe.Backup.Location; name != "" {
			if _, err := r.api.In(s.Organization).BackupLocation(ctx, name); client.Reason(err) == client.ReasonNotFound {
				probe.Backup = client.BackupSettings{}
				response.Diagnostics.AddWarning("About "+s.Name,
					"Its backup location "+name+" does not exist yet, so this apply has to make that.")
			}
		}
		var plan client.Plan
		if plan, err = r.api.Plan(ctx, probe); probe.Name != s.Name && onlyLacksRanges(err) {
			err = nil
		}
		for _, warning := range plan.Warnings {
			response.Diagnostics.AddWarning("About "+s.Name, warning)
		}
	}
	report(&response.Diagnostics, "Slipway cannot take this cluster", err)
}

// unusedName lets a file be checked as a new cluster's while its own name is still taken.
const unusedName = "the-replacement"

// onlyLacksRanges reports whether a file is refused only for addresses, which the destroy may set free.
func onlyLacksRanges(err error) bool {
	refusal, refused := errors.AsType[*client.Error](err)
	return refused && len(refusal.Errors) > 0 && !slices.ContainsFunc(refusal.Errors, func(p client.Problem) bool {
		return p.Code != client.CodeRangeTaken && p.Code != client.CodeRangesUsedUp
	})
}

func deleting(c client.Cluster) bool {
	return c.Status == client.StatusDeleting || c.Status == client.StatusDeleteError
}

// replacements returns the fixed attributes that change. It compares with what the cluster has, so
// that spelling out a default, or leaving out a range, never destroys one.
func replacements(request resource.ModifyPlanRequest, spec client.Spec, c client.Cluster) path.Paths {
	differs := map[string]bool{
		"name":                           spec.Name != c.Name,
		"organization":                   spec.Organization != c.Organization,
		"template":                       cmp.Or(spec.Template, "hosts") != cmp.Or(c.Template, "hosts"),
		"cloud_account":                  spec.CloudAccount != c.Spec.CloudAccount,
		"control_plane.endpoint":         spec.ControlPlane.Endpoint != c.Spec.ControlPlane.Endpoint,
		"control_plane.floating_address": spec.ControlPlane.FloatingAddress != c.Spec.ControlPlane.FloatingAddress,
		"hosts.interface":                spec.Hosts.Interface != "" && spec.Hosts.Interface != c.Interface,
	}
	for name, field := range fieldsOf(reflect.TypeFor[client.Network]()) {
		given, has := reflect.ValueOf(spec.Network).FieldByIndex(field.Index), reflect.ValueOf(c.Network).FieldByIndex(field.Index)
		differs["network."+name] = !given.IsZero() && !same(given.Interface(), has.Interface()) && !same(given.Interface(), any([]string{}))
	}
	var paths path.Paths
	for name, changed := range differs {
		root, below, nested := strings.Cut(name, ".")
		at, steps := path.Root(root), tftypes.NewAttributePath().WithAttributeName(root)
		if nested {
			at, steps = at.AtName(below), steps.WithAttributeName(below)
		}
		found, _, _ := tftypes.WalkAttributePath(request.Config.Raw, steps)
		if value, ok := found.(tftypes.Value); changed || ok && !value.IsFullyKnown() {
			paths = append(paths, at)
		}
	}
	return paths
}

// withUnknownOutputs keeps those known that no change can alter, since other providers are configured with them.
func withUnknownOutputs(plan tftypes.Value, c client.Cluster) tftypes.Value {
	var attributes map[string]tftypes.Value
	_ = overlay(plan, outputsOf(c)).As(&attributes)
	lasting := map[string]bool{
		"id": true, "cluster_id": true, "endpoint": c.Health.Endpoint != "", "ca_certificate": c.Health.Endpoint != "",
	}
	for name := range fieldsOf(reflect.TypeFor[outputs]()) {
		if !lasting[name] {
			attributes[name] = tftypes.NewValue(attributes[name].Type(), tftypes.UnknownValue)
		}
	}
	return tftypes.NewValue(plan.Type(), attributes)
}
