package main

import (
	"context"
	"errors"
	"iter"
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

// A namedResource is something of an organization's that is set whole, under its name. T has its settings, and a field name.
type namedResource[T any] struct {
	api *client.Client

	// noun is what it is called, as in "backup location".
	noun, description string
	list              func(*client.Client, context.Context) iter.Seq2[T, error]
	set               func(*client.Client, context.Context, T) (T, error)
	remove            func(*client.Client, context.Context, string) error
}

func newLocationResource() resource.Resource {
	return &namedResource[client.BackupLocation]{
		noun: "backup location", description: "Where an organization keeps backups. A destroy leaves those.",
		list: (*client.Client).BackupLocations, set: (*client.Client).SetBackupLocation, remove: (*client.Client).DeleteBackupLocation,
	}
}

func newFreezeResource() resource.Resource {
	return &namedResource[client.Freeze]{
		noun: "freeze", description: "A time in which no rollout or automatic patch disrupts any cluster of an organization.",
		list: (*client.Client).Freezes, set: (*client.Client).SetFreeze, remove: (*client.Client).DeleteFreeze,
	}
}

func newWebhookResource() resource.Resource {
	return &namedResource[client.Webhook]{
		noun: "webhook", description: "An address that is sent some of an organization's audit events. It needs a secret.",
		list: (*client.Client).Webhooks, remove: (*client.Client).DeleteWebhook,
		set: func(c *client.Client, ctx context.Context, w client.Webhook) (client.Webhook, error) {
			// One that Slipway made would be shown to nobody.
			if w.Secret.Name == "" {
				return w, errors.New("secret is required; store a key with: " +
					"echo whsec_$(openssl rand -base64 32) | slipway secret set NAME")
			}
			saved, err := c.SetWebhook(ctx, w)
			return saved.Webhook, err
		},
	}
}

type inOrganization struct {
	Organization string `json:"organization,omitempty" doc:"Default: the provider's."`
}

type place struct {
	inOrganization

	Name string `json:"name"`
}

type namedID struct {
	ID string `json:"id" doc:"ORGANIZATION/NAME."`
}

func (r *namedResource[T]) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "slipway_" + strings.ReplaceAll(r.noun, " ", "_")
}

func (r *namedResource[T]) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	attributes := attributesOf(reflect.TypeFor[T](), false)
	maps.Copy(attributes, attributesOf(reflect.TypeFor[inOrganization](), false))
	maps.Copy(attributes, attributesOf(reflect.TypeFor[namedID](), true))
	response.Schema = schema.Schema{Description: r.description, Attributes: attributes}
}

func (r *namedResource[T]) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.api, _ = request.ProviderData.(*client.Client)
}

func (r *namedResource[T]) idOf(p place) namedID {
	return namedID{r.api.In(p.Organization).Organization + "/" + p.Name}
}

// ModifyPlan replaces one whose name or organization changes.
func (r *namedResource[T]) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() || r.api == nil {
		return
	}
	var name, organization types.String
	response.Diagnostics.Append(request.Plan.GetAttribute(ctx, path.Root("name"), &name)...)
	response.Diagnostics.Append(request.Plan.GetAttribute(ctx, path.Root("organization"), &organization)...)
	if p, _ := decode[place](request.Plan.Raw); !name.IsUnknown() && !organization.IsUnknown() {
		response.Plan.Raw = overlay(request.Plan.Raw, r.idOf(p))
	}
	response.RequiresReplace.Append(path.Root("id"))
}

// find returns nil if there is none. The listing fails where the token cannot see the organization, which says nothing about it.
func (r *namedResource[T]) find(ctx context.Context, p place) (*T, error) {
	for item, err := range r.list(r.api.In(p.Organization), ctx) {
		if err != nil {
			return nil, err
		} else if reflect.ValueOf(item).FieldByName("Name").String() == p.Name {
			return &item, nil
		}
	}
	return nil, nil
}

func (r *namedResource[T]) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	p, _ := decode[place](request.Plan.Raw)
	wanted, _ := decode[T](request.Plan.Raw)
	// One with the very same settings is that of an apply which was killed.
	if existing, _ := r.find(ctx, p); existing != nil && !same(*existing, wanted) {
		response.Diagnostics.AddError("The "+r.noun+" "+p.Name+" exists", "To manage it here, import it as "+r.idOf(p).ID+".")
		return
	}
	r.save(ctx, request.Plan, &response.State, &response.Diagnostics)
}

func (r *namedResource[T]) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	r.save(ctx, request.Plan, &response.State, &response.Diagnostics)
}

func (r *namedResource[T]) save(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	p, _ := decode[place](plan.Raw)
	wanted, err := decode[T](plan.Raw)
	if err == nil {
		_, err = r.set(r.api.In(p.Organization), ctx, wanted)
	}
	if report(diagnostics, "Could not set the "+r.noun+" "+p.Name, err); err == nil {
		state.Raw = overlay(plan.Raw, r.idOf(p))
	}
}

func placeOf(state tfsdk.State) (p place) {
	s, _ := decode[namedID](state.Raw)
	p.Organization, p.Name, _ = strings.Cut(s.ID, "/")
	return p
}

func (r *namedResource[T]) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	p := placeOf(request.State)
	known, _ := decode[T](request.State.Raw)
	switch found, err := r.find(ctx, p); {
	case err != nil:
		report(&response.Diagnostics, "Could not read the "+r.noun+" "+p.Name, err)
	case found == nil:
		response.State.RemoveResource(ctx)
	case !same(known, *found):
		response.State.Raw = overlay(request.State.Raw, *found)
	}
}

func (r *namedResource[T]) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	p := placeOf(request.State)
	if err := r.remove(r.api.In(p.Organization), ctx, p.Name); client.Reason(err) != client.ReasonNotFound {
		report(&response.Diagnostics, "Could not delete the "+r.noun+" "+p.Name, err)
	}
}

func (r *namedResource[T]) ImportState(_ context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	p := place{Name: request.ID}
	if organization, name, both := strings.Cut(request.ID, "/"); both {
		p.Organization, p.Name = organization, name
	}
	response.State.Raw = overlay(overlay(response.State.Raw, p), r.idOf(p))
}
