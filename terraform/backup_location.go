package main

import (
	"context"
	"maps"
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/slipway/client"
)

// locationArguments are what slipway_backup_location takes.
type locationArguments struct {
	client.BackupLocation

	Organization string `json:"organization,omitempty" doc:"Default: the provider's."`
}

type locationID struct {
	ID string `json:"id" doc:"ORGANIZATION/NAME."`
}

type locationResource struct{ api *client.Client }

func (r *locationResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "slipway_backup_location"
}

func (r *locationResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	attributes := attributesOf(reflect.TypeFor[locationArguments](), false)
	maps.Copy(attributes, attributesOf(reflect.TypeFor[locationID](), true))
	response.Schema = schema.Schema{Description: "Where an organization keeps backups. A destroy leaves those.", Attributes: attributes}
}

func (r *locationResource) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.api, _ = request.ProviderData.(*client.Client)
}

func (r *locationResource) idOf(a locationArguments) locationID {
	return locationID{r.api.In(a.Organization).Organization + "/" + a.Name}
}

// ModifyPlan replaces a location whose name or organization changes.
func (r *locationResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() || r.api == nil {
		return
	}
	var name, organization types.String
	response.Diagnostics.Append(request.Plan.GetAttribute(ctx, path.Root("name"), &name)...)
	response.Diagnostics.Append(request.Plan.GetAttribute(ctx, path.Root("organization"), &organization)...)
	if a, _ := decode[locationArguments](request.Plan.Raw); !name.IsUnknown() && !organization.IsUnknown() {
		response.Plan.Raw = overlay(request.Plan.Raw, r.idOf(a))
	}
	response.RequiresReplace.Append(path.Root("id"))
}

func (r *locationResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	a, _ := decode[locationArguments](request.Plan.Raw)
	// One with the very same settings is that of an apply which was killed.
	if existing, err := r.api.In(a.Organization).BackupLocation(ctx, a.Name); err == nil && existing != a.BackupLocation {
		response.Diagnostics.AddError("The backup location "+a.Name+" exists", "To manage it here, import it as "+r.idOf(a).ID+".")
		return
	}
	r.set(ctx, request.Plan, &response.State, &response.Diagnostics)
}

func (r *locationResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	r.set(ctx, request.Plan, &response.State, &response.Diagnostics)
}

func (r *locationResource) set(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	a, err := decode[locationArguments](plan.Raw)
	if err == nil {
		_, err = r.api.In(a.Organization).SetBackupLocation(ctx, a.BackupLocation)
	}
	if report(diagnostics, "Could not set the backup location "+a.Name, err); err == nil {
		state.Raw = overlay(plan.Raw, r.idOf(a))
	}
}

// at returns the name of a state's location, and a client for its organization.
func (r *locationResource) at(state tfsdk.State) (*client.Client, string) {
	s, _ := decode[locationID](state.Raw)
	organization, name, _ := strings.Cut(s.ID, "/")
	return r.api.In(organization), name
}

func (r *locationResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	api, name := r.at(request.State)
	// The listing fails where the token cannot see the organization, which says nothing about its locations.
	for location, err := range api.BackupLocations(ctx) {
		if err != nil {
			report(&response.Diagnostics, "Could not read the backup location "+name, err)
			return
		} else if location.Name == name {
			if known, _ := decode[client.BackupLocation](request.State.Raw); known != location {
				response.State.Raw = overlay(request.State.Raw, location)
			}
			return
		}
	}
	response.State.RemoveResource(ctx)
}

func (r *locationResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	api, name := r.at(request.State)
	if err := api.DeleteBackupLocation(ctx, name); client.Reason(err) != client.ReasonNotFound {
		report(&response.Diagnostics, "Could not delete the backup location "+name, err)
	}
}

func (r *locationResource) ImportState(_ context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	a := locationArguments{BackupLocation: client.BackupLocation{Name: request.ID}}
	if organization, name, both := strings.Cut(request.ID, "/"); both {
		a.Organization, a.Name = organization, name
	}
	response.State.Raw = overlay(overlay(response.State.Raw, a), r.idOf(a))
}
