package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/slipway/slipway/hosts/internal/node"
)

const (
	serviceName = "slipway-agent.service"
	serviceFile = "/etc/systemd/system/" + serviceName
	ownBinary   = "/proc/self/exe"
)

const serviceUnit = `[Unit]
Description=Slipway agent
After=network-online.target
Wants=network-online.target
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/etc/default/slipway-agent
ExecStart=` + node.AgentBinary + ` run
Restart=on-failure
RestartSec=2

[Install]
WantedBy=multi-user.target
`

// installService makes the running binary the service. A service that is up to date is left running.
func installService(ctx context.Context) error {
	if err := disarmRollback(ctx); err != nil {
		return err
	}
	newBinary, err := node.CopyFile(ownBinary, node.AgentBinary, 0o755)
	if err != nil {
		return err
	}
	newUnit, err := node.WriteFile(serviceFile, []byte(serviceUnit), 0o644)
	if err != nil {
		return err
	}
	if err := systemctl(ctx, "enable", serviceName); err != nil {
		return err
	}
	if newBinary || newUnit {
		return systemctl(ctx, "restart", serviceName)
	}
	return systemctl(ctx, "start", serviceName)
}

// removeService takes the agent off the host. The state goes first: an agent that starts without
// one finishes the removal.
func removeService(ctx context.Context) error {
	if err := errors.Join(disarmRollback(ctx), os.RemoveAll(node.StateDir)); err != nil {
		return err
	}
	if _, err := os.Stat(serviceFile); err == nil {
		if err := systemctl(ctx, "disable", serviceName); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(serviceFile), os.RemoveAll(node.AgentBinary), systemctl(ctx, "daemon-reload"))
}

// leaveByHand does what a release would, for a host whose management cluster is gone.
func leaveByHand(ctx context.Context) error {
	// This fails if there is no service, which is as good as stopping it.
	_ = systemctl(ctx, "stop", serviceName)
	s, err := loadState()
	if err != nil {
		return err
	}
	n := node.Node{Output: os.Stderr}
	if s.Work.ClaimID != "" {
		if err := n.LeaveEtcd(ctx, s.Work.Traces); err != nil {
			fmt.Fprintln(os.Stderr, "Wiping the host all the same:", err)
		}
	}
	if err := s.erase(ctx, n); err != nil {
		return err
	}
	return removeService(ctx)
}

// erase removes all that was done to the host. One that was never claimed is not wiped, because
// whatever Kubernetes it has is not Slipway's.
func (s state) erase(ctx context.Context, n node.Node) error {
	if s.Trying {
		if err := n.EndTrial(ctx, s.Work.ClaimID != ""); err != nil {
			return err
		}
	}
	if s.Work.ClaimID != "" {
		if err := n.Wipe(ctx, s.Work.Traces); err != nil {
			return err
		}
	}
	return n.Uninstall()
}

func systemctl(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}
