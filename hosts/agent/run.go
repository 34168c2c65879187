package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/hosts/internal/preflight"
	"github.com/slipway/slipway/internal/platform/version"
)

// checkInterval paces preflight, retries, and the look at certificates.
const checkInterval = 5 * time.Second

// nodeCheckInterval paces the checks and the maintenance of a host that is a node.
const nodeCheckInterval = 15 * time.Second

// An agent works through one step at a time. Only watch and holdLease run beside the steps, and
// they speak to them through the atomic fields and wake.
type agent struct {
	// lifetime ends with the enrolment that the agent runs for.
	lifetime   context.Context
	log        *journal
	connection atomic.Pointer[connection]
	// host is nil until it has been read, and whenever the server refuses it.
	host   atomic.Pointer[hosts.SlipwayHost]
	holder atomic.Bool
	// lost is set while the host cannot be read, for whatever reason.
	lost      atomic.Bool
	interrupt atomic.Pointer[context.CancelFunc]
	wake      chan struct{}

	state         state
	hardware      hosts.Hardware
	secret        map[string][]byte
	secretVersion string
	checks        []hosts.CheckResult
	checkedAt     time.Time
	// checked and configured are the generations of the spec that preflight and the settings are of.
	checked, configured int64
	retryAt             time.Time
	maintainedAt        time.Time
	maintenance         error
	pluginFolder        string
	problem             string
	downloadedAt        time.Time
	download            error
	// uid is that of the SlipwayHost that the generations and the secret's version are of.
	uid types.UID
	// certifiedBy is the server that the certificate was last asked for.
	certifiedBy hosts.Server
	search      search
}

var features = []string{
	hosts.TrialFeature, hosts.TaskFeature, hosts.BalancerFeature, hosts.SelfUpdateFeature, hosts.RestoreFeature, hosts.GatewayFeature,
	hosts.MoveFeature,
}

var errLeft = errors.New("the host has left")

func run(ctx context.Context) error {
	for {
		if err := runEnrolment(ctx); !errors.Is(err, errMoved) {
			return err
		}
	}
}

// runEnrolment works for the saved enrolment, until ctx ends or that enrolment does.
func runEnrolment(ctx context.Context) error {
	s, err := loadState()
	if err != nil {
		return err
	}
	if !s.enrolled() {
		return removeService(ctx)
	}
	if id, err := machineID(); err != nil || id != s.MachineID {
		return cmp.Or(err, s.conflictWith(state{MachineID: id}))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := connect(ctx, s, "")
	if err != nil {
		return err
	}
	a := &agent{lifetime: ctx, log: &journal{out: os.Stderr}, state: s, hardware: preflight.Hardware(), wake: make(chan struct{}, 1)}
	a.connection.Store(c)
	a.log.Printf("slipway-agent %s runs as %s", version.Version, s.Identity.User())
	go a.watch(ctx, s.Identity)
	go a.holdLease(ctx, s.Identity)

	for ticker := time.NewTicker(checkInterval); ; {
		switch err := a.step(ctx); {
		case errors.Is(err, errMoved):
			return err
		case errors.Is(err, errLeft) && a.state.Pool != nil:
			return cmp.Or(a.state.backInPool().save(), errMoved)
		case errors.Is(err, errLeft):
			return removeService(ctx)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-a.wake:
		case <-ticker.C:
		}
	}
}

func (a *agent) nudge() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// step does what is due, and reports how that went.
func (a *agent) step(ctx context.Context) error {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	a.interrupt.Store(&cancel)

	host := a.host.Load()
	err := a.act(working, host)
	if errors.Is(err, errLeft) || errors.Is(err, errMoved) || working.Err() != nil {
		return err
	}
	problem := ""
	if err != nil {
		problem = a.log.Redact(err.Error())
	}
	if problem != a.problem && problem != "" {
		a.log.Printf("%s", problem)
	}
	a.problem = problem
	// After a move, the generation that was read is that of another management cluster.
	if host != nil && a.holder.Load() && a.host.Load() != nil {
		a.report(ctx, host)
	}
	return err
}

func (a *agent) act(ctx context.Context, host *hosts.SlipwayHost) error {
	if a.state.Leaving || host != nil && host.Spec.Released && a.holder.Load() {
		return a.leave(ctx, host)
	}
	if host != nil && host.UID != a.uid {
		a.uid, a.checked, a.configured, a.secretVersion = host.UID, 0, 0, ""
	}
	upkeep := errors.Join(a.maintain(ctx, host), a.finishTask(ctx, host))
	switch moved, err := a.followCluster(ctx, host); {
	case moved || err != nil:
		return errors.Join(upkeep, err)
	case host == nil && a.hasTombstone(ctx):
		return a.leave(ctx, nil)
	case host == nil || hosts.MoveOf(host) != "" || !a.holder.Load() || ctx.Err() != nil:
		return upkeep
	}
	if a.state.TombstoneNamespace != host.Spec.MarkNamespace {
		a.state.TombstoneNamespace = host.Spec.MarkNamespace
		if err := a.state.save(); err != nil {
			return err
		}
	}
	if err := a.followAssignment(host); err != nil {
		return err
	}
	if err := a.readSecret(ctx, host); err != nil {
		return err
	}
	if err := a.followTrial(ctx, host); err != nil {
		return err
	}
	return errors.Join(upkeep, a.followClaim(ctx, host), a.followRestore(ctx, host), a.followTask(ctx, host),
		a.prepareMove(ctx, host), a.followServer(ctx, host), a.rotateCertificate(ctx), a.followAgentBuild(ctx, host))
}

// maintain looks after a node, even while the management cluster is out of reach, and checks it again.
func (a *agent) maintain(ctx context.Context, host *hosts.SlipwayHost) error {
	if a.state.Work.Step != hosts.AgentJoined {
		a.maintainedAt = time.Time{}
		return nil
	}
	n := a.node(host)
	renewed, err := n.RenewCertificates(ctx)
	if renewed {
		a.log.Printf("renewed the control plane's certificates")
	}
	if time.Since(a.maintainedAt) > nodeCheckInterval && len(n.Settings.PodRanges) > 0 {
		a.maintainedAt, a.maintenance = time.Now(), n.Maintain(ctx)
		if folder := n.PluginFolder(); folder != a.pluginFolder {
			// /opt has been mounted anew, so the node's programs may have to move.
			a.pluginFolder, a.configured = folder, 0
		}
		if host != nil {
			a.preflight(ctx, host)
		}
	}
	return errors.Join(err, a.maintenance)
}

func (a *agent) node(host *hosts.SlipwayHost) node.Node {
	n := node.Node{
		Name: a.state.Identity.Name, Role: a.state.Scope.Role, Settings: a.state.Work.Settings, Passwords: a.secret, Output: a.log,
	}
	if host != nil {
		n.Settings, n.Restores = host.Spec.Settings, host.Spec.Restores
	}
	return n
}

// brief returns text as a report can have it: short, and without secrets.
func (a *agent) brief(text string) string {
	text = a.log.Redact(text)
	return strings.ToValidUTF8(text[:min(len(text), 1000)], "")
}

// report sends the agent's account if the server does not have it yet. A failure is left for the
// next step to make good.
func (a *agent) report(ctx context.Context, host *hosts.SlipwayHost) bool {
	w := a.state.Work
	report := hosts.AgentReport{
		ObservedGeneration: host.Generation,
		Version:            version.Version,
		Features:           features,
		Restore:            a.state.Restore,
		Move:               a.state.Move.MoveReport,
		Architecture:       runtime.GOARCH,
		Hardware:           a.hardware,
		Gateway:            a.state.Server.isGateway(),
		KeyID:              a.state.keyID(),
		SelfUpdate:         a.state.SelfUpdate,
		Task:               w.Task,
		Node:               w.Node,
		Trial:              a.state.Trial,
		Preflight:          a.checks,
		ClaimID:            w.ClaimID,
		State:              cmp.Or(w.Step, hosts.AgentClean),
		Problem:            a.brief(cmp.Or(w.Failure, a.problem)),
		Log:                cmp.Or(w.FailureLog, a.log.Tail()),
	}
	if w.Began != 0 {
		report.Began = metav1.Unix(w.Began, 0)
	}
	if link, err := node.FindLink(os.DirFS("/"), host.Spec.Settings); err == nil {
		report.Address = link.Address.Addr().String()
	}
	if latest := a.host.Load(); latest != nil && reflect.DeepEqual(latest.Status.Agent, report) {
		return true
	}
	value, err := json.Marshal(report)
	if err != nil {
		return false
	}
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/status/agent", "value": %s}]`, value)
	err = a.connection.Load().hosts.Patch(types.JSONPatchType).Namespace(host.Namespace).Resource("slipwayhosts").Name(host.Name).
		SubResource("status").Body(patch).Timeout(requestTimeout).Do(ctx).Error()
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "could not report:", err)
	}
	return err == nil
}
