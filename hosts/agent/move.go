package main

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// A host that has lost its management cluster asks the gateway after a pause that grows from the one to the other.
const leastSearchPause, longestSearchPause = 10 * time.Second, 5 * time.Minute

// A move is all that a host needs to connect to the management cluster that its cluster is going to.
type move struct {
	hosts.MoveReport

	Server      server `json:"server,omitzero"`
	Certificate []byte `json:"certificate,omitempty"`
}

// A search paces the questions to the gateway.
type search struct {
	next  time.Time
	pause time.Duration
}

// prepareMove checks that the new server can be reached, asks for a certificate, and saves that. It also notes the gateway.
func (a *agent) prepareMove(ctx context.Context, host *hosts.SlipwayHost) error {
	before, wanted, m := a.state, host.Spec.Move, &a.state.Move
	if servers, known := enrolment.ServersIn(host.Annotations); known {
		a.state.Gateway = serverOf(servers.Gateway)
	}
	switch {
	case wanted == nil:
		*m = move{}
	case wanted.ID != m.ID:
		*m = move{MoveReport: hosts.MoveReport{ID: wanted.ID}, Server: serverOf(wanted.Server)}
		request, err := enrolment.NewRequest(a.state.Identity, a.state.Key)
		if m.Request = string(request); err == nil {
			_, err = measureSkew(ctx, m.Server)
		}
		if ctx.Err() != nil {
			*m = before.Move
		} else if err != nil {
			m.Outcome, m.Message = hosts.Fail, a.brief(err.Error())
		}
	case wanted.Certificate != "":
		m.Outcome, m.Request, m.Certificate = hosts.Pass, "", []byte(wanted.Certificate)
	}
	if reflect.DeepEqual(before, a.state) {
		return nil
	}
	return a.state.save()
}

// followCluster takes the host to the management cluster that has taken its cluster over, and reports whether it has.
func (a *agent) followCluster(ctx context.Context, host *hosts.SlipwayHost) (bool, error) {
	lost := a.lost.Load()
	if a.state.Move.Outcome == hosts.Pass && (lost || host == nil || hosts.MoveOf(host) != "") {
		next := a.state
		next.Server, next.Certificate = next.Move.Server, next.Move.Certificate
		if moved, err := a.moveTo(ctx, next); moved || err != nil {
			return moved, err
		}
	}
	stranded := lost || host != nil && hosts.MoveOf(host) != ""
	if !stranded || a.state.Server.isGateway() || a.state.Gateway.URL == "" {
		a.search = search{}
		return false, nil
	}
	first, due := a.search.next.IsZero(), time.Now().After(a.search.next)
	if due {
		a.search.pause = min(max(2*a.search.pause, leastSearchPause), longestSearchPause)
		a.search.next = time.Now().Add(a.search.pause)
	}
	if first || !due {
		return false, nil
	}
	return a.askGateway(ctx)
}

// moveTo does nothing while the server does not have the host, or has yet to take over.
func (a *agent) moveTo(ctx context.Context, next state) (bool, error) {
	c, there, err := tryServer(ctx, a.lifetime, next)
	if err != nil {
		return false, nil //nolint:nilerr // the next step tries again
	} else if hosts.MoveOf(there) != "" {
		c.close()
		return false, nil
	}
	return true, a.settleAt(next, c)
}

func (a *agent) settleAt(next state, c *connection) error {
	next.Move = move{}
	if err := a.switchTo(next, c); err != nil {
		return err
	}
	a.log.Printf("has followed its cluster to %s", next.Server)
	a.observe(nil)
	return nil
}

// askGateway finds a cluster that has moved while the host was off. The gateway knows the host by its key, wherever it is now.
func (a *agent) askGateway(ctx context.Context) (bool, error) {
	via, id := a.state, a.state.Identity
	via.Server = via.Gateway
	c, err := connect(a.lifetime, via, "")
	if err != nil {
		return false, err
	}
	host := &hosts.SlipwayHost{}
	err = get(ctx, c.hosts, "slipwayhosts", id.Namespace, id.Name, host)
	if gone(err) && get(ctx, c.core, "configmaps", via.TombstoneNamespace, id.ObjectName(), &corev1.ConfigMap{}) == nil {
		// It has been removed meanwhile, and needs a connection only to say that it is wiped.
		return true, a.settleAt(via, c)
	}
	defer c.close()
	servers, known := enrolment.ServersIn(host.Annotations)
	next := a.state
	if next.Server = serverOf(servers.Direct); !known || hosts.MoveOf(host) != "" || reflect.DeepEqual(next.Server, a.state.Server) {
		return false, nil
	}
	if next.Certificate, err = c.requestCertificate(ctx, next, directRequest); err != nil {
		return false, err
	}
	return a.moveTo(ctx, next)
}
