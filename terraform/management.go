package main

import (
	"context"
	"maps"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/slipway/slipway/client"
)

// A registration is the arguments of slipway_management_cluster.
type registration struct {
	client.Registration

	Name string `json:"name"`
}

type managementResource struct{ api *client.Client }

func (r *managementResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "slipway_management_cluster"
}

func (r *managementResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	attributes := attributesOf(reflect.TypeFor[registration](), false)
	maps.Copy(attributes, map[string]schema.Attribute{
		"name":       schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"kubeconfig": schema.StringAttribute{Optional: true, Sensitive: true, Description: attributes["kubeconfig"].GetDescription()},
	})
	response.Schema = schema.Schema{
		Description: "Registers a Kubernetes cluster that slipway init has prepared. A destroy only forgets it.", Attributes: attributes,
	}
}

func (r *managementResource) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.api, _ = request.ProviderData.(*client.Client)
}

func (r *managementResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	r.save(ctx, request.Plan, &response.State, &response.Diagnostics)
}

func (r *managementResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	r.save(ctx, request.Plan, &response.State, &response.Diagnostics)
}

func (r *managementResource) save(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	wanted, err := decode[registration](plan.Raw)
	var m client.ManagementCluster
	if err == nil {
		m, err = r.api.SetManagementCluster(ctx, wanted.Name, wanted.Registration)
	}
	if report(diagnostics, "Could not register "+wanted.Name, err); err == nil {
		state.Raw = plan.Raw
	}
	for _, warning := range m.Warnings {
		diagnostics.AddWarning("About "+wanted.Name, warning)
	}
}

// Read follows only the settings that the configuration gives, since a registration keeps those that it leaves out.
func (r *managementResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	known, _ := decode[registration](request.State.Raw)
	m, err := r.api.ManagementCluster(ctx, known.Name)
	if client.Reason(err) == client.ReasonNotFound {
		response.State.RemoveResource(ctx)
		return
	}
	now := known
	if known.Capacity != 0 {
		now.Capacity = m.Capacity
	}
	if known.HostsURL != "" {
		now.HostsURL = m.HostsURL
	}
	if report(&response.Diagnostics, "Could not read the management cluster "+known.Name, err); err == nil && now != known {
		response.State.Raw = overlay(request.State.Raw, now)
	}
}

func (r *managementResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	known, _ := decode[registration](request.State.Raw)
	if err := r.api.RemoveManagementCluster(ctx, known.Name); client.Reason(err) != client.ReasonNotFound {
		report(&response.Diagnostics, "Could not remove the management cluster "+known.Name, err)
	}
}

func (r *managementResource) ImportState(_ context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	response.State.Raw = overlay(response.State.Raw, registration{Name: request.ID})
}
