package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/cloudinit"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/hosts/internal/preflight"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const (
	// maxAttempts bounds the bootstraps of one claim. Only an interruption leads to a second.
	maxAttempts = 4
	// retryPause lets the cluster notice that the node of an interrupted attempt is gone.
	retryPause = 30 * time.Second
	// remoteCheckInterval is how long a passed check of another machine stands.
	remoteCheckInterval = 10 * time.Minute
)

// followClaim takes the host as far as its claim allows. It wipes only for the release of the very
// claim that it worked for, so a management cluster restored to another moment wipes nothing.
func (a *agent) followClaim(ctx context.Context, host *hosts.SlipwayHost) error {
	claim, w := host.Spec.Claim, a.state.Work
	mine := claim != nil && claim.ID == w.ClaimID
	switch {
	case w.Step == hosts.AgentWiping || mine && claim.Released:
		if w.Step != hosts.AgentWiping {
			if err := a.leaveEtcd(ctx, host); err != nil {
				return err
			}
		}
		a.log.Printf("wiping the host")
		if err := a.enter(ctx, host, hosts.AgentWiping); err != nil {
			return err
		}
		if err := a.node(host).Wipe(ctx, w.Traces); err != nil {
			return fmt.Errorf("wipe: %w", err)
		}
		a.state.Work, a.checks = work{}, nil
		a.preflight(ctx, host)
		return a.state.save()
	case w.ClaimID == "":
		if !a.preflight(ctx, host) || claim == nil || claim.Released {
			return nil
		}
		a.state.Work = work{ClaimID: claim.ID}
		if err := a.enter(ctx, host, hosts.AgentInstalling); err != nil {
			return err
		}
	case !mine:
		return nil
	}
	return a.advance(ctx, host)
}

// leaveEtcd comes before every wipe, and fails if that must wait. A removal that is forced, or whose
// host is gone, tries and goes on. Where the whole cluster is deleted or restored, there is no quorum to keep.
func (a *agent) leaveEtcd(ctx context.Context, host *hosts.SlipwayHost) error {
	if a.state.Work.ClaimID == "" || host != nil && host.Spec.ClusterDeleted {
		return nil
	}
	if host != nil && host.Spec.Claim != nil && host.Spec.Claim.Superseded {
		return a.node(host).KeepEtcdData(ctx)
	}
	err := a.node(host).LeaveEtcd(ctx, a.state.Work.Traces)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if host == nil || metav1.HasAnnotation(host.ObjectMeta, hosts.ForceAnnotation) {
		a.log.Printf("wiping the host all the same: %v", err)
		return nil
	}
	return err
}

// enter saves and reports a step before it is taken.
func (a *agent) enter(ctx context.Context, host *hosts.SlipwayHost, step hosts.AgentState) error {
	a.state.Work.Step = step
	if err := a.state.save(); err != nil {
		return err
	}
	a.report(ctx, host)
	return nil
}

// preflight checks the host, and reports whether it passed.
func (a *agent) preflight(ctx context.Context, host *hosts.SlipwayHost) bool {
	earlier := a.checks
	if a.checked != host.Generation || time.Since(a.checkedAt) > remoteCheckInterval {
		earlier, a.checked, a.checkedAt = nil, host.Generation, time.Now()
	}
	checked := preflight.Host{
		Role: host.Spec.Role, Settings: host.Spec.Settings, ClockSkew: a.connection.Load().clockSkew(), Client: a.node(host).HTTPClient(),
		InUse: a.state.Work.Step == hosts.AgentJoined,
	}
	if checked.InUse && host.Spec.Claim != nil {
		checked.Settings.Version = a.claimOf(host).Version
	}
	a.checks = preflight.Run(ctx, checked, earlier)
	for i := range a.checks {
		a.checks[i].Found = a.log.Redact(a.checks[i].Found)
	}
	return len(enrolment.Failures(a.checks)) == 0
}

func (a *agent) advance(ctx context.Context, host *hosts.SlipwayHost) error {
	n, claim := a.node(host), a.claimOf(host)
	if a.state.Work.Step == hosts.AgentBootstrapping {
		if err := a.leaveEtcd(ctx, host); err != nil {
			return err
		}
		a.log.Printf("the bootstrap did not finish; cleaning up to start again")
		if err := n.Wipe(ctx, a.state.Work.Traces); err != nil {
			return fmt.Errorf("clean up: %w", err)
		}
		if err := a.enter(ctx, host, hosts.AgentInstalling); err != nil {
			return err
		}
	}
	if a.state.Work.Step == hosts.AgentInstalling {
		if err := n.Install(ctx, claim); err != nil {
			return fmt.Errorf("install Kubernetes %s: %w", claim.Version, err)
		}
		a.log.Printf("installed Kubernetes %s for %s", claim.Version, claim.Machine)
		a.configured, a.state.Work.Settings = host.Generation, n.Settings
		if err := a.enter(ctx, host, hosts.AgentInstalled); err != nil {
			return err
		}
	}
	if a.state.Work.Step != hosts.AgentFailed && a.configured != host.Generation {
		if err := n.Configure(ctx, claim); err != nil {
			return fmt.Errorf("apply the host's settings: %w", err)
		}
		a.configured, a.state.Work.Settings = host.Generation, n.Settings
		if err := a.state.save(); err != nil {
			return err
		}
	}
	if a.state.Work.Step == hosts.AgentInstalled && len(a.secret[enrolment.BootstrapKey]) > 0 && time.Now().After(a.retryAt) {
		return a.bootstrap(ctx, host)
	}
	return nil
}

func (a *agent) bootstrap(ctx context.Context, host *hosts.SlipwayHost) error {
	n, w := a.node(host), &a.state.Work
	link, err := node.FindLink(os.DirFS("/"), n.Settings)
	if err != nil {
		return err
	}
	facts := cloudinit.Facts{Hostname: host.Name, Address: link.Address.Addr().String(), ProviderID: host.Spec.Claim.ProviderID}
	plan, err := cloudinit.Parse(a.secret[enrolment.BootstrapKey], facts)
	if err != nil {
		return a.fail(ctx, host, err)
	}
	// Without its data, the plan would start an empty cluster that every node trusts.
	if id := node.RestoreOf(plan); id != "" && !a.holdsReady(host, id) {
		return errors.New("its bootstrap data is of a restore that has stopped; run slipway retry " + host.Spec.ClusterName)
	}
	if w.Attempts++; w.Attempts > maxAttempts {
		return a.fail(ctx, host, errors.New("the bootstrap was interrupted again and again"))
	}
	w.Traces, w.Began = n.TracesOf(plan), a.connection.Load().serverTime().Unix()
	if err := a.enter(ctx, host, hosts.AgentBootstrapping); err != nil {
		return err
	}
	if node.RestoreOf(plan) != "" {
		if err := n.SeedEtcd(*host.Spec.Restore); err != nil {
			return a.fail(ctx, host, err)
		}
	}
	switch err := n.Bootstrap(ctx, plan); {
	case err == nil:
		a.log.Printf("joined %s", host.Spec.ClusterName)
		w.Traces.JoinsEtcd = false
		return a.enter(ctx, host, hosts.AgentJoined)
	case ctx.Err() != nil || w.Attempts > 1 && w.Attempts < maxAttempts && !errors.As(err, new(node.ComponentError)):
		a.retryAt = time.Now().Add(retryPause)
		return err
	default:
		return a.fail(ctx, host, err)
	}
}

func (a *agent) fail(ctx context.Context, host *hosts.SlipwayHost, cause error) error {
	a.state.Work.Failure, a.state.Work.FailureLog = a.log.Redact(cause.Error()), a.log.Tail()
	return errors.Join(cause, a.enter(ctx, host, hosts.AgentFailed))
}

// readSecret fetches the host's passwords and bootstrap data when they have changed.
func (a *agent) readSecret(ctx context.Context, host *hosts.SlipwayHost) error {
	if a.secretVersion == host.Spec.SecretVersion {
		return nil
	}
	var secret corev1.Secret
	if err := get(ctx, a.connection.Load().core, "secrets", host.Namespace, a.state.Identity.ObjectName(), &secret); err != nil {
		return err
	}
	for key, value := range secret.Data {
		if key != enrolment.BootstrapKey && string(value) != string(a.secret[key]) {
			a.log.Hide(string(value))
		}
	}
	a.secret, a.secretVersion = secret.Data, host.Spec.SecretVersion
	return nil
}
