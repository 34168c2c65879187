package simulator

import (
	"context"
	"sync"

	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

// OfflineAnnotation cuts a simulated host's link. It then has no tunnel, and reports nothing.
const OfflineAnnotation = "slipway.dev/simulated-offline"

// tunnels are the real ones that simulated hosts hold. All have one key, which each reports as its own.
type tunnels struct {
	lifetime context.Context
	key      []byte
	keyID    string

	mu    sync.Mutex
	close map[client.ObjectKey]context.CancelFunc
}

func newTunnels(lifetime context.Context) *tunnels {
	key, _ := keyutil.MakeEllipticPrivateKeyPEM()
	_, public, _ := enrolment.ParseKey(key)
	return &tunnels{lifetime: lifetime, key: key, keyID: enrolment.IDFor(public), close: map[client.ObjectKey]context.CancelFunc{}}
}

// connect follows the server that a host's spec names, and reports whether that is the gateway.
func (s simulator) connect(h *hosts.SlipwayHost) bool {
	gateway := h.Status.Agent.Gateway || h.Status.Agent.State == "" && (h.Spec.Settings.Gateway || h.Spec.Pool != nil)
	if server := h.Spec.Server; server != nil {
		gateway = enrolment.IsGateway(server.URL)
	}
	t, key := s.tunnels, client.ObjectKeyFromObject(h)
	t.mu.Lock()
	defer t.mu.Unlock()
	_, offline := h.Annotations[OfflineAnnotation]
	switch wanted := gateway && h.Spec.Server != nil && !offline && !h.Spec.Released; {
	case !wanted && t.close[key] != nil:
		t.close[key]()
		delete(t.close, key)
	case wanted && t.close[key] == nil && h.Status.Agent.KeyID == t.keyID:
		far := &tunnel.Client{
			URL: h.Spec.Server.URL, CA: s.CA, Hello: tunnel.Hello{Host: enrolment.IdentityOf(*h).User()}, Key: t.key, API: s.Address,
		}
		var ctx context.Context
		ctx, t.close[key] = context.WithCancel(t.lifetime)
		go far.Run(ctx)
	}
	return gateway
}
