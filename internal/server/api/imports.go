package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/workload"
)

func (s *Server) importRoutes() {
	handle(s, starts(operation.ImportCluster, http.MethodPost, clustersPath+":import",
		"importCluster", "Import a cluster", reflect.TypeFor[resource.Import]()), s.importCluster)
	handle(s, read("/import-manifest", "getImportManifest",
		"Get the manifest that connects an imported cluster to the gateway", resource.Editor, yamlType).recorded(resource.CredentialIssued),
		s.importManifest)
}

func (s *Server) importCluster(ctx context.Context, in *organizationChange) (*started, error) {
	request, problems := document.Decode[resource.Import](in.RawBody)
	problems.Merge(cluster.Validate(cluster.Spec{
		Name: request.Name, DisplayName: request.DisplayName, Description: request.Description, Labels: request.Labels,
	}))
	input := operation.ImportInput{
		Target: contract.Target{Name: request.Name, Organization: in.Org}, Gateway: request.Gateway,
		ServiceAccount: request.ServiceAccount, DisplayName: request.DisplayName, Description: request.Description, Labels: request.Labels,
	}
	o := startRequest{Conditions: in.Conditions, workflow: operation.ImportCluster, target: input.Target}
	return start(ctx, s, o, in.RawBody, func(o *startRequest) (operation.ImportInput, error) {
		if request.Gateway {
			if request.Kubeconfig != "" {
				problems.Add("gateway", "cannot be given with a kubeconfig, since the manifest makes the credential")
			}
			_, err := s.tunnelSettings()
			return input, cmp.Or(failure.Refuse(problems), err)
		}
		config, err := kubeconfig.Parse([]byte(request.Kubeconfig), request.Context)
		if err == nil {
			_, err = config.Validate(time.Now())
		}
		if failed, ok := errors.AsType[*failure.Error](err); ok {
			problems.Merge(failed.Problems)
		}
		if len(problems) > 0 {
			return input, failure.Refuse(problems)
		}
		chosen, err := config.YAML(request.Name)
		if err == nil {
			input.KubeconfigSecret, err = s.Management.Home.Imports.Stage(ctx, o.unique+"."+request.Name, chosen)
		}
		return input, err
	})
}

// tunnelSettings returns the part that all imports share, and fails if the installation cannot write their manifest.
func (s *Server) tunnelSettings() (workload.TunnelSettings, error) {
	server, err := s.Management.Home.Gateway.Server()
	if err == nil && s.Config.Gateway.Image == "" {
		err = failure.New(failure.Invalid, "an operator must set gateway.image to Slipway's image, which the cluster is to run")
	}
	return workload.TunnelSettings{URL: server.URL, CA: server.CA}, err
}

// manifestWait is how long a request waits for an import that has just begun to make its credential.
const manifestWait = 20 * time.Second

func (s *Server) importManifest(ctx context.Context, in *Named) (*file, error) {
	c, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	} else if !c.Resolved.Imported || !c.Resolved.Gateway() {
		return nil, failure.New(failure.WrongStatus, "%s was not imported through the gateway", c.Name)
	}
	settings, err := s.tunnelSettings()
	if err := cmp.Or(err, checkNotForgotten(c)); err != nil {
		return nil, err
	}
	var access management.Access
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, manifestWait, true, func(ctx context.Context) (_ bool, err error) {
		access, err = s.Management.Of(c).Gateway.Access(ctx, c.Ref().Namespace())
		return access.TunnelToken != "", err
	})
	if wait.Interrupted(err) {
		return nil, failure.New(failure.Unavailable, "the import of %s has yet to make its manifest; see slipway get %[1]s", c.Name)
	} else if err != nil {
		return nil, err
	}
	settings.ClusterID, settings.Token = c.ID, access.TunnelToken
	manifest, err := workload.TunnelManifest(settings, s.Config.Gateway.Image)
	return &file{ContentType: yamlType, Body: manifest}, err
}
