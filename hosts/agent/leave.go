package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	hosts "github.com/slipway/slipway/hosts/api"
)

// hasTombstone reports whether the host was released while it was away. Being refused is not enough:
// only a tombstone that it can read is.
func (a *agent) hasTombstone(ctx context.Context) bool {
	return a.state.TombstoneNamespace != "" &&
		get(ctx, a.connection.Load().core, "configmaps", a.state.TombstoneNamespace,
			a.state.Identity.ObjectName(), &corev1.ConfigMap{}) == nil
}

// leave wipes the host, says so to whoever waits for that, and returns errLeft. host is nil if its
// object is gone.
func (a *agent) leave(ctx context.Context, host *hosts.SlipwayHost) error {
	if a.state.Work.Step != hosts.AgentLeft {
		if !a.state.Leaving {
			if err := a.leaveEtcd(ctx, host); err != nil {
				return err
			}
		}
		then := "removing the agent"
		if a.state.Pool != nil {
			then = "going back to the pool"
		}
		a.log.Printf("released: wiping the host and %s", then)
		a.state.Leaving = true
		if err := a.state.save(); err != nil {
			return err
		}
		if err := a.state.erase(ctx, a.node(host)); err != nil {
			return fmt.Errorf("wipe: %w", err)
		}
		a.state.Work = work{Step: hosts.AgentLeft}
		if err := a.state.save(); err != nil {
			return err
		}
	}
	c, id := a.connection.Load(), a.state.Identity
	host = &hosts.SlipwayHost{}
	err := get(ctx, c.hosts, "slipwayhosts", id.Namespace, id.Name, host)
	if err == nil && !a.report(ctx, host) {
		return errors.New("wiped, but could not say so")
	}
	if (err == nil || gone(err)) && a.state.TombstoneNamespace != "" {
		err = c.core.Delete().Namespace(a.state.TombstoneNamespace).Resource("configmaps").Name(id.ObjectName()).Timeout(requestTimeout).Do(
			ctx).Error()
	}
	if err != nil && !gone(err) {
		return err
	}
	return errLeft
}

// gone reports whether an object no longer exists, as far as a host with no right to it can tell.
func gone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
}
