package main

import (
	"context"
	"fmt"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const leaseInterval = enrolment.LeaseDuration / 4

// watch keeps a.host current until ctx ends.
func (a *agent) watch(ctx context.Context, id enrolment.Identity) {
	var last string
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		err := a.watchOnce(ctx, id)
		if a.lost.Store(err != nil); gone(err) {
			a.observe(nil)
		}
		if err != nil && err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			a.log.Printf("cannot read this host's object, and leaves the host as it is: %v", err)
		}
	}, time.Second, 2, true)
}

func (a *agent) watchOnce(ctx context.Context, id enrolment.Identity) error {
	c := a.connection.Load()
	client, host := c.hosts, &hosts.SlipwayHost{}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	if err := get(ctx, client, "slipwayhosts", id.Namespace, id.Name, host); err != nil {
		return err
	}
	a.lost.Store(false)
	a.observe(host)
	events, err := client.Get().Namespace(id.Namespace).Resource("slipwayhosts").Param("watch", "true").Param("timeoutSeconds", "300").
		Param("fieldSelector", "metadata.name="+id.Name).Param("resourceVersion", host.ResourceVersion).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		changed, ok := event.Object.(*hosts.SlipwayHost)
		if !ok || event.Type == watch.Deleted {
			break
		}
		a.observe(changed)
	}
	return nil
}

// observe takes a new reading, and breaks off the step in hand if its claim has just been released.
func (a *agent) observe(host *hosts.SlipwayHost) {
	old := a.host.Swap(host)
	if cancel := a.interrupt.Load(); cancel != nil && old != nil && host != nil && released(host) && !released(old) {
		(*cancel)()
	}
	if old == nil || host == nil || old.Generation != host.Generation || old.UID != host.UID || hosts.MoveOf(old) != hosts.MoveOf(host) {
		a.nudge()
	}
	a.shareControlPlanes(host)
}

func released(h *hosts.SlipwayHost) bool {
	return h.Spec.Released || h.Spec.Claim != nil && h.Spec.Claim.Released
}

// shareControlPlanes does not wait for the step in hand, which may be a join that needs the balancer.
func (a *agent) shareControlPlanes(host *hosts.SlipwayHost) {
	if host == nil || released(host) || len(host.Spec.ControlPlanes) == 0 {
		return
	}
	if err := node.SetControlPlanes(host.Spec.ControlPlanes); err != nil {
		a.log.Printf("cannot tell the balancer of the control planes: %v", err)
	}
}

// holdLease shows that the host is alive. The Lease also keeps a copy of this host's disk, booted
// elsewhere, from acting under the same identity: it is held by a hardware address.
func (a *agent) holdLease(ctx context.Context, id enrolment.Identity) {
	for ctx.Err() == nil {
		pause := leaseInterval
		if a.renewLease(ctx, id) != nil {
			pause = time.Second
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (a *agent) renewLease(ctx context.Context, id enrolment.Identity) error {
	c, lease := a.connection.Load(), &coordinationv1.Lease{}
	if err := get(ctx, c.leases, "leases", id.Namespace, id.ObjectName(), lease); err != nil {
		return err
	}
	link, _ := node.FindLink(os.DirFS("/"), hosts.HostSettings{})
	self, spec := link.HardwareAddr.String(), &lease.Spec
	if spec.HolderIdentity != nil && *spec.HolderIdentity != self && spec.RenewTime != nil &&
		c.serverTime().Sub(spec.RenewTime.Time) < enrolment.LeaseDuration {
		a.holder.Store(false)
		fmt.Fprintf(os.Stderr,
			"the machine %s is alive under this host's identity; if this is a copy of it, run: slipway-agent leave --yes\n",
			*spec.HolderIdentity)
		return nil
	}
	spec.HolderIdentity, spec.RenewTime = &self, new(metav1.NewMicroTime(c.serverTime()))
	err := c.leases.Put().Namespace(id.Namespace).Resource("leases").Name(lease.Name).Body(lease).Timeout(requestTimeout).Do(ctx).Error()
	if err == nil && !a.holder.Swap(true) {
		a.nudge()
	}
	return err
}
