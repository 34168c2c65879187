package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/internal/platform/download"
	"github.com/slipway/slipway/internal/platform/version"
)

const (
	nextAgent     = node.ProgramsDir + "/slipway-agent.next"
	previousAgent = node.AgentBinary + ".previous"
	rollbackName  = "slipway-agent-rollback.service"
	rollbackFile  = "/etc/systemd/system/" + rollbackName
	// downloadPause keeps a download that fails from being tried at every step.
	downloadPause = time.Minute
)

// rollbackUnit puts the old agent back unless the new one has removed it first. It needs neither of them, and runs again after a boot.
const rollbackUnit = `[Unit]
Description=Goes back to the previous Slipway agent if the new one does not report
ConditionPathExists=` + previousAgent + `

[Service]
ExecStart=/bin/sh -c 'sleep 90 && mv ` + previousAgent + ` ` + node.AgentBinary + ` && systemctl restart ` + serviceName + `'

[Install]
WantedBy=multi-user.target
`

// followAgentBuild replaces the agent with the build that the host's spec names, once. The checksum has come from the
// management cluster, so the download needs no trust.
func (a *agent) followAgentBuild(ctx context.Context, host *hosts.SlipwayHost) error {
	build, step := host.Spec.Agent, a.state.Work.Step
	switch {
	case a.state.SelfUpdate.SHA256 != "" && a.state.SelfUpdate.Outcome == "":
		return a.confirmSelfUpdate(ctx, host)
	case build == nil || build.SHA256 == a.state.SelfUpdate.SHA256 || build.Version == version.Version:
		return nil
	case step != "" && step != hosts.AgentJoined || a.state.Work.committed() || time.Since(a.downloadedAt) < downloadPause:
		return a.download
	}
	a.downloadedAt, a.download = time.Now(), nil
	if err := download.Verified(ctx, a.node(host).HTTPClient(), build.URL, build.SHA256, nextAgent, 0o755); err != nil {
		a.download = fmt.Errorf("update the agent to %s: %w", build.Version, err)
		return a.download
	}
	defer os.Remove(nextAgent)
	a.log.Printf("updating the agent to %s", build.Version)
	if err := armRollback(ctx); err != nil {
		return err
	}
	a.state.SelfUpdate = hosts.SelfUpdateReport{SHA256: build.SHA256}
	if err := a.state.save(); err != nil {
		return err
	}
	if _, err := node.CopyFile(nextAgent, node.AgentBinary, 0o755); err != nil {
		return err
	}
	if err := systemctl(ctx, "restart", "--no-block", serviceName); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func armRollback(ctx context.Context) error {
	if _, err := node.CopyFile(ownBinary, previousAgent, 0o755); err != nil {
		return err
	}
	if _, err := node.WriteFile(rollbackFile, []byte(rollbackUnit), 0o644); err != nil {
		return err
	}
	return cmp.Or(systemctl(ctx, "enable", rollbackName), systemctl(ctx, "restart", rollbackName))
}

// confirmSelfUpdate runs in whichever agent comes next. The new one calls the rollback off once it has reported.
func (a *agent) confirmSelfUpdate(ctx context.Context, host *hosts.SlipwayHost) error {
	self, err := os.ReadFile(ownBinary)
	if err != nil {
		return err
	}
	outcome := hosts.Fail
	if fmt.Sprintf("%x", sha256.Sum256(self)) == a.state.SelfUpdate.SHA256 {
		if outcome = hosts.Pass; !a.report(ctx, host) {
			return errors.New("the new agent cannot report")
		}
	}
	if err := disarmRollback(ctx); err != nil {
		return err
	}
	// The rollback may have come first, or the old agent may not have got as far as its restart.
	if _, err := node.WriteFile(node.AgentBinary, self, 0o755); err != nil {
		return err
	}
	a.state.SelfUpdate.Outcome = outcome
	return a.state.save()
}

func disarmRollback(ctx context.Context) error {
	if _, err := os.Stat(rollbackFile); err == nil {
		if err := systemctl(ctx, "disable", "--now", rollbackName); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(previousAgent), os.RemoveAll(rollbackFile))
}
