package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
)

// arguments are what slipway_cluster takes: the cluster file, and how Terraform treats the cluster.
type arguments struct {
	client.Spec

	Wait            *bool    `json:"wait,omitempty" doc:"Waits until a create or a change has ended. Turn it off where the hosts are made from the join command. Default: true."`
	DeleteWorkloads bool     `json:"deleteWorkloads,omitempty" doc:"Destroys the cluster although it has Helm releases that Slipway did not install."`
	ForceDelete     bool     `json:"forceDelete,omitempty" doc:"Lets a destroy get past dead hosts and stuck finalizers."`
	InWindow        bool     `json:"inWindow,omitempty" doc:"Begins each disruptive step of a change only in the cluster's maintenance window. Turn wait off, or raise timeouts.update."`
	RevertRollouts  bool     `json:"revertRollouts,omitempty" doc:"Lets a change undo what a rollout or an automatic patch has done."`
	Timeouts        timeouts `json:"timeouts,omitzero" doc:"How long to wait, such as 90m. The operation goes on after that."`
}

func (a arguments) waits() bool { return a.Wait == nil || *a.Wait }

func (a arguments) options() (options []client.Option) {
	if a.InWindow {
		options = append(options, client.InWindow())
	}
	if a.RevertRollouts {
		options = append(options, client.RevertRollouts())
	}
	return options
}

type timeouts struct {
	Create string `json:"create,omitempty" doc:"Default: 2h."`
	Update string `json:"update,omitempty" doc:"Default: 2h."`
	Delete string `json:"delete,omitempty" doc:"Default: 2h."`
}

// outputs are what the resource and the data source give.
type outputs struct {
	ID              string `json:"id" doc:"ORGANIZATION/NAME."`
	ClusterID       string `json:"clusterID" doc:"Unique for all time."`
	Status          string `json:"status"`
	Health          string `json:"health" doc:"unknown, healthy, degraded or unreachable."`
	Endpoint        string `json:"endpoint" doc:"The address of the cluster's API."`
	CACertificate   string `json:"caCertificate" doc:"Its authority, in PEM."`
	ResolvedVersion string `json:"resolvedVersion" doc:"The exact Kubernetes version."`
	RunningVersion  string `json:"runningVersion" doc:"The oldest version that its API server or a kubelet ran at the last health check."`
	NewerVersion    string `json:"newerVersion" doc:"The channel's newest, if that is newer."`
	Deprecation     string `json:"deprecation" doc:"The template's notice on the version, or else the warning of its end of life."`
	EndOfLife       string `json:"endOfLife" doc:"That of the oldest version that the cluster runs, as YYYY-MM-DD."`
	Nodes           int    `json:"nodes"`
	ReadyNodes      int    `json:"readyNodes"`
}

func outputsOf(c client.Cluster) outputs {
	return outputs{
		ID: c.Organization + "/" + c.Name, ClusterID: c.ID, Status: string(c.Status), Health: string(c.Health.State),
		Endpoint: c.Health.Endpoint, CACertificate: c.Health.CA, Nodes: c.Health.Nodes, ReadyNodes: c.Health.ReadyNodes,
		ResolvedVersion: c.Version, RunningVersion: c.RunningVersion, NewerVersion: c.NewerVersion, Deprecation: c.Deprecation,
		EndOfLife: c.EndOfLife,
	}
}

type state struct {
	arguments
	outputs
}

type clusterResource struct{ api *client.Client }

func (r *clusterResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "slipway_cluster"
}

func (r *clusterResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	attributes := attributesOf(reflect.TypeFor[arguments](), false)
	maps.Copy(attributes, attributesOf(reflect.TypeFor[outputs](), true))
	response.Schema = schema.Schema{
		Description: "A Kubernetes cluster. Its arguments are the cluster file's fields.", Attributes: attributes,
	}
}

func (r *clusterResource) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.api, _ = request.ProviderData.(*client.Client)
}

func report(diagnostics *diag.Diagnostics, summary string, err error) {
	if err != nil {
		diagnostics.AddError(summary, err.Error())
	}
}

// wanted reads a plan, with the provider's organization where it has none.
func (r *clusterResource) wanted(plan tftypes.Value) (state, error) {
	s, err := decode[state](plan)
	s.Organization = r.api.In(s.Organization).Organization
	return s, err
}

var errGone = errors.New("the cluster has been deleted")

// find returns the cluster of a state. Another that has since taken its name is not that.
func (r *clusterResource) find(ctx context.Context, raw tftypes.Value) (client.Cluster, error) {
	s, err := decode[outputs](raw)
	if err != nil {
		return client.Cluster{}, err
	}
	organization, name, _ := strings.Cut(s.ID, "/")
	// An organization that the token cannot see says nothing about its clusters.
	if _, err := r.api.GetOrganization(ctx, organization); err != nil {
		return client.Cluster{}, err
	}
	c, err := r.api.In(organization).Cluster(ctx, name)
	if client.Reason(err) == client.ReasonNotFound || err == nil && s.ClusterID != "" && c.ID != s.ClusterID {
		return c, errGone
	}
	return c, err
}

func (r *clusterResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	c, err := r.find(ctx, request.State.Raw)
	if errors.Is(err, errGone) {
		response.State.RemoveResource(ctx)
		return
	} else if err != nil {
		report(&response.Diagnostics, "Could not read the cluster", err)
		return
	}
	response.State.Raw = overlay(request.State.Raw, outputsOf(c))
	// Where the file means the same, the state keeps the user's spelling of it.
	if known, _ := r.wanted(request.State.Raw); !same(known.Spec, c.Spec) {
		if given, _ := decode[client.Spec](request.State.Raw); given.Organization == "" && c.Organization == r.api.Organization {
			c.Spec.Organization = ""
		}
		response.State.Raw = overlay(response.State.Raw, c.Spec)
	}
}

// same compares two values as JSON, in which the order of keys means nothing.
func same[T any](a, b T) bool {
	plain := func(value T) (tree any) {
		text, _ := json.Marshal(value)
		_ = json.Unmarshal(text, &tree)
		return tree
	}
	return reflect.DeepEqual(plain(a), plain(b))
}

// ImportState takes NAME, or ORGANIZATION/NAME.
func (r *clusterResource) ImportState(_ context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	if !strings.Contains(request.ID, "/") {
		request.ID = r.api.Organization + "/" + request.ID
	}
	response.State.Raw = overlay(response.State.Raw, outputs{ID: request.ID})
}

// save puts the plan into the state, with the outputs as they are now. It does so after an interrupt too.
func (r *clusterResource) save(ctx context.Context, into *tfsdk.State, plan tftypes.Value, spec client.Spec) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	c, err := r.api.In(spec.Organization).Cluster(ctx, spec.Name)
	if err == nil {
		into.Raw = overlay(plan, outputsOf(c))
	}
	return err
}
