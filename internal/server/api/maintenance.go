package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/slipway/slipway/internal/operation"
)

type maintainHost struct {
	Named
	Conditions
	Host string `path:"host" maxLength:"63"`
}

type maintainRole struct {
	Named
	Conditions
	Role string `path:"role" maxLength:"63" doc:"control-plane, or a pool's name."`
}

func (s *Server) maintenanceRoutes() {
	for action, summary := range map[string]string{
		operation.Drain:    "Evict a host's pods, and keep repair away from it",
		operation.Uncordon: "Put a drained host back into service",
		operation.Reboot:   "Drain and reboot a host, and wait until its node is Ready",
	} {
		handle(s, starts(operation.MaintainHost, http.MethodPost, clusterPath+"/hosts/{host}/"+action, action+"Host", summary, nil),
			func(ctx context.Context, in *maintainHost) (*started, error) {
				return s.maintain(ctx, in.Named, in.Conditions, operation.MaintainInput{Action: action, Host: in.Host})
			})
	}
	handle(s, starts(operation.MaintainHost, http.MethodPost, clusterPath+"/roles/{role}/reboot", "rebootRole",
		"Reboot the hosts of a pool or of the control plane, one after another", nil),
		func(ctx context.Context, in *maintainRole) (*started, error) {
			return s.maintain(ctx, in.Named, in.Conditions, operation.MaintainInput{Action: operation.Reboot, Role: in.Role})
		})
}

func (s *Server) maintain(ctx context.Context, at Named, conditions Conditions, input operation.MaintainInput) (*started, error) {
	input.Target = at.target()
	o := startRequest{Conditions: conditions, workflow: operation.MaintainHost, target: input.Target}
	return start(ctx, s, o, fmt.Append(nil, input), func(*startRequest) (operation.MaintainInput, error) {
		_, err := s.findWithHosts(ctx, at)
		return input, err
	})
}
