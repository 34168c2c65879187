package main

import (
	"cmp"
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/slipway/client"
)

type slipway struct{}

type settings struct {
	Server       types.String `tfsdk:"server"`
	Token        types.String `tfsdk:"token"`
	Organization types.String `tfsdk:"organization"`
}

func (slipway) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName, response.Version = "slipway", version
}

func (slipway) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"server": schema.StringAttribute{Optional: true, Description: "The API's address. Default: $SLIPWAY_SERVER."},
		"token":  schema.StringAttribute{Optional: true, Sensitive: true, Description: "An API token. Default: $SLIPWAY_TOKEN."},
		"organization": schema.StringAttribute{
			Optional: true, Description: "For resources that name none. Default: $SLIPWAY_ORG, the token's only one, or default.",
		},
	}
}

func (slipway) Configure(ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse) {
	var s settings
	response.Diagnostics.Append(request.Config.Get(ctx, &s)...)
	c := &client.Client{
		Server:       cmp.Or(s.Server.ValueString(), os.Getenv("SLIPWAY_SERVER")),
		Token:        cmp.Or(s.Token.ValueString(), os.Getenv("SLIPWAY_TOKEN")),
		Organization: cmp.Or(s.Organization.ValueString(), os.Getenv("SLIPWAY_ORG")),
	}
	switch {
	case s.Server.IsUnknown() || s.Token.IsUnknown() || s.Organization.IsUnknown():
		response.Diagnostics.AddError("Slipway's settings are not known yet", "Apply what they come from first, with -target.")
	case c.Server == "" || c.Token == "":
		response.Diagnostics.AddError("There is no Slipway to talk to", "Set server and token, or SLIPWAY_SERVER and SLIPWAY_TOKEN.")
	case c.Organization == "":
		only, err := c.OnlyOrganization(ctx)
		report(&response.Diagnostics, "Could not ask Slipway for the token's organization", err)
		c.Organization = cmp.Or(only, "default")
	}
	response.ResourceData, response.DataSourceData = c, c
}

func (slipway) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return new(clusterResource) },
		func() resource.Resource { return new(managementResource) },
		newLocationResource, newFreezeResource, newWebhookResource,
	}
}

func (slipway) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return new(clusterSource) },
		func() datasource.DataSource { return new(joinCommandSource) },
		func() datasource.DataSource { return new(poolJoinCommandSource) },
	}
}
