package gateway

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/platform/tunnel"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// recheckInterval is how soon a tunnel ends once its host or its cluster is gone, and how soon it follows a change of role.
const recheckInterval = 2 * time.Second

// A standing is what the far end of a tunnel is, at one moment.
type standing struct {
	clusterID  string
	leadsToAPI bool
	// management is nil for an imported cluster.
	management *registry.Connection
	moving     bool
}

// serveTunnel returns when the tunnel ends.
func (g *Gateway) serveTunnel(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(g.running)
	defer cancel()
	var hello tunnel.Hello
	var first standing
	counted := int64(0)
	defer func() { g.tunnels.open.Add(-counted) }()
	t, err := tunnel.Accept(ctx, w, r, func(ctx context.Context, said tunnel.Hello) (err error) {
		if first, err = g.admit(ctx, said); err != nil {
			return err
		}
		if hello, counted = said, 1; g.tunnels.open.Add(counted) > int64(g.Config.Gateway.Tunnels) {
			g.refusals.WithLabelValues(tooManyTunnels).Inc()
			return Status(http.StatusTooManyRequests, "this replica holds the %d tunnels that the setting gateway.tunnels allows",
				g.Config.Gateway.Tunnels)
		}
		return nil
	})
	if err != nil {
		if apierrors.IsUnauthorized(err) {
			g.refusals.WithLabelValues(badCredential).Inc()
		}
		slog.DebugContext(ctx, "opened no tunnel", "from", r.RemoteAddr, "reason", redact.Text(err.Error()))
		return
	}
	defer t.Close()
	id, isHost := enrolment.ParseUser(hello.Host)
	l := &link{Tunnel: t, clusterID: first.clusterID, owner: id.ID}
	l.leadsToAPI.Store(first.leadsToAPI)
	l.management.Store(first.management)
	defer g.tunnels.add(l)()
	if isHost {
		server := &http.Server{
			Handler: actFor(l.management.Load, id.Account(), nil), ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 8 << 10,
		}
		go func() { _ = server.Serve(netutil.LimitListener(t, tunnel.MaxHostStreams)) }()
	}
	g.keepChecking(ctx, l, hello)
}

// keepChecking returns once the tunnel is closed, or is to be. While the management cluster or the database is down, it stays.
func (g *Gateway) keepChecking(ctx context.Context, l *link, hello tunnel.Hello) {
	interval := recheckInterval
	if hello.Host == "" {
		// An import is checked in the database, and not in memory.
		interval *= 3
	}
	for ticker := time.NewTicker(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-l.CloseChan():
			return
		case <-ticker.C:
		}
		bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
		now, err := g.check(bounded, hello, l.management.Load())
		cancel()
		if apierrors.IsUnauthorized(err) || err == nil && now.clusterID != l.clusterID {
			return
		} else if err == nil {
			l.leadsToAPI.Store(now.leadsToAPI)
			l.management.Store(now.management)
		}
	}
}

// admit is check, and for an imported cluster, also that of its token.
func (g *Gateway) admit(ctx context.Context, hello tunnel.Hello) (standing, error) {
	if hello.Host != "" {
		return g.check(ctx, hello, nil)
	}
	c, err := g.importOf(ctx, hello.Import)
	if err != nil {
		return standing{}, err
	}
	access, err := g.Management.Of(c).Gateway.Access(ctx, c.Ref().Namespace())
	if err != nil {
		return standing{}, dependency(err)
	} else if !matches(hello.Import.Token, access.TunnelToken) {
		return standing{}, errUnknownImport
	}
	return g.check(ctx, hello, nil)
}

func matches(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// dependency keeps the management cluster's refusal of Slipway itself from passing for the gateway's refusal of a far end.
func dependency(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

// check asks the record where a host is only if the management cluster that last had it no longer does, or is moving it.
func (g *Gateway) check(ctx context.Context, hello tunnel.Hello, last *registry.Connection) (standing, error) {
	if hello.Host == "" {
		return g.checkImport(ctx, hello.Import)
	}
	id, named := enrolment.ParseUser(hello.Host)
	if !named || !id.Valid() {
		return standing{}, errUnknownHost
	}
	keyID := enrolment.IDFor(hello.PublicKey)
	if last != nil && last.LastStatus().State != resource.ManagementDown {
		if now, err := standingAt(ctx, last, id, keyID); err == nil && !now.moving {
			return now, nil
		}
	}
	candidates, err := g.Management.OfNamespace(ctx, id.Namespace)
	for _, m := range candidates {
		now, lookErr := standingAt(ctx, m, id, keyID)
		if lookErr == nil {
			return now, nil
		} else if !errors.Is(lookErr, errUnknownHost) {
			err = lookErr
		}
	}
	return standing{}, cmp.Or(dependency(err), error(errUnknownHost))
}

var errUnknownHost = apierrors.NewUnauthorized("this host is not enrolled, or not with this key")

func standingAt(ctx context.Context, m *registry.Connection, id enrolment.Identity, keyID string) (standing, error) {
	if h, err := m.Watcher.Enrolled(ctx, id, keyID); err != nil {
		return standing{}, err
	} else if h != nil {
		return standing{h.Labels[ownership.ClusterIDLabel], enrolment.IsControlPlane(*h), m, hosts.MoveOf(h) != ""}, nil
	}
	removed, err := m.Gateway.TombstoneKeyID(ctx, id)
	if err == nil && removed != keyID {
		err = errUnknownHost
	}
	return standing{management: m}, err
}

var errUnknownImport = apierrors.NewUnauthorized(
	"Slipway has no cluster for this manifest; if that was deleted there, delete the manifest's objects here")

func (g *Gateway) importOf(ctx context.Context, said tunnel.Import) (postgres.Cluster, error) {
	if cluster.ValidateName("", said.ClusterID) != nil {
		return postgres.Cluster{}, errUnknownImport
	}
	c, err := g.DB.Clusters.Get(ctx, said.ClusterID)
	if errors.Is(err, postgres.ErrNotFound) || err == nil && (c.DeletedAt != nil || !c.Resolved.Imported || !c.Resolved.Gateway()) {
		return c, errUnknownImport
	}
	return c, err
}

// checkImport also hands the cluster's credential to an import that waits for it.
func (g *Gateway) checkImport(ctx context.Context, said tunnel.Import) (standing, error) {
	c, err := g.importOf(ctx, said)
	switch {
	case err != nil:
		return standing{}, err
	case cmp.Or(c.KubeUID, said.UID) != said.UID:
		return standing{}, apierrors.NewUnauthorized("this manifest is that of another cluster; each needs an import of its own")
	case c.KubeUID == "" && c.Status == cluster.Pending:
		if _, err := kubeconfig.Parse(said.Kubeconfig, ""); err != nil {
			return standing{}, apierrors.NewUnauthorized(err.Error())
		}
		_, err = g.Management.Home.Imports.Stage(ctx, c.ID, said.Kubeconfig)
	}
	return standing{clusterID: c.ID, leadsToAPI: true}, dependency(err)
}
