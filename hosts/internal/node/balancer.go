package node

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/readyz"
)

const (
	balancerUnitName = "slipway-balancer.service"
	balancerUnit     = "/etc/systemd/system/" + balancerUnitName
	// controlPlanesFile has the last list that the agent was given, so that the balancer needs neither the agent nor Slipway.
	controlPlanesFile = "/etc/slipway/control-planes"
)

const balancerService = `[Unit]
Description=Passes this node's connections to a Kubernetes API server that is ready
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
ExecStart=` + AgentBinary + ` balance
User=nobody
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
`

// SetControlPlanes gives the balancer its API servers.
func SetControlPlanes(servers []string) error {
	return writeFiles(map[string]string{controlPlanesFile: strings.Join(servers, "\n") + "\n"})
}

// ControlPlanes returns what SetControlPlanes was last given.
func ControlPlanes() []string {
	text, _ := os.ReadFile(controlPlanesFile)
	return strings.Fields(string(text))
}

func (n Node) startBalancer(ctx context.Context) error {
	if err := writeFiles(map[string]string{balancerUnit: balancerService}); err != nil {
		return err
	}
	return n.run(ctx, "systemctl", "enable", "--quiet", "--now", balancerUnitName)
}

// awaitBalancer starts the balancer of a node that is to move onto it, and fails unless the cluster's API answers there.
func (n Node) awaitBalancer(ctx context.Context) error {
	if err := n.startBalancer(ctx); err != nil {
		return err
	}
	answers := func(ctx context.Context) error { return readyz.Check(ctx, enrolment.BalancerEndpoint) }
	if err := await(ctx, time.Minute, answers); err != nil {
		return fmt.Errorf("the cluster's API does not answer through the balancer; see journalctl -u slipway-balancer: %w", err)
	}
	return nil
}
