package main

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/slipway/slipway/client"
)

// A source is what both data sources have.
type source struct{ api *client.Client }

func (s *source) Configure(_ context.Context, request datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	s.api, _ = request.ProviderData.(*client.Client)
}

type clusterSource struct{ source }

type clusterQuery struct {
	Name         string `json:"name"`
	Organization string `json:"organization,omitempty" doc:"Default: the provider's."`
}

func (*clusterSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = "slipway_cluster"
}

func (*clusterSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = sourceSchema[clusterQuery, outputs]("A cluster that Slipway has.")
}

func (s *clusterSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	query, _ := decode[clusterQuery](request.Config.Raw)
	c, err := s.api.In(query.Organization).Cluster(ctx, query.Name)
	response.State.Raw = overlay(request.Config.Raw, outputsOf(c))
	report(&response.Diagnostics, "Could not read "+query.Name, err)
}

type joinCommandSource struct{ source }

type joinQuery struct {
	Cluster      string `json:"cluster"`
	Organization string `json:"organization,omitempty" doc:"Default: the provider's."`
	Role         string `json:"role" doc:"control-plane, or a pool's name."`
	TTL          string `json:"ttl,omitempty" doc:"How long from each read the token lasts. Default: the server's, 30m."`
}

type joinCommand struct {
	Command string `json:"command" sensitive:"true" doc:"The shell line that enrols a host. It changes once its token has expired."`
	Expires string `json:"expires"`
}

func (*joinCommandSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = "slipway_join_command"
}

func (*joinCommandSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = sourceSchema[joinQuery, joinCommand]("The command that enrols an own host. Reading it renews the role's token.")
}

func (s *joinCommandSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	ctx, cancel := context.WithTimeout(ctx, 5*requestTimeout)
	defer cancel()
	query, _ := decode[joinQuery](request.Config.Raw)
	api := s.api.In(query.Organization)
	var line client.JoinCommand
	op, err := api.IssueBootstrapToken(ctx, query.Cluster, client.BootstrapTokenRequest{Role: query.Role, TTL: query.TTL, Renew: true})
	if err == nil {
		_, err = api.Wait(ctx, op.ID, nil)
	}
	if err == nil {
		line, err = api.JoinCommand(ctx, query.Cluster, query.Role)
	}
	response.State.Raw = overlay(request.Config.Raw, joinCommand{line.Command, line.Expires.Format(time.RFC3339)})
	report(&response.Diagnostics, "Could not get a join command for "+query.Cluster, err)
}

type poolJoinCommandSource struct{ source }

type poolJoinQuery struct {
	Organization string            `json:"organization,omitempty" doc:"Default: the provider's."`
	Labels       map[string]string `json:"labels,omitempty" doc:"The hosts that run the command get these."`
	TTL          string            `json:"ttl,omitempty" doc:"How long from each read the token lasts. Default: the server's, 30m."`
}

func (*poolJoinCommandSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = "slipway_pool_join_command"
}

func (*poolJoinCommandSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = sourceSchema[poolJoinQuery, joinCommand](
		"The command that enrols a host in its organization's pool. Reading it renews the pool's token.")
}

func (s *poolJoinCommandSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	query, _ := decode[poolJoinQuery](request.Config.Raw)
	line, err := s.api.In(query.Organization).PoolJoinCommand(ctx, client.PoolJoinRequest{Labels: query.Labels, TTL: query.TTL})
	response.State.Raw = overlay(request.Config.Raw, joinCommand{line.Command, line.Expires.Format(time.RFC3339)})
	report(&response.Diagnostics, "Could not get a join command for the pool", err)
}
