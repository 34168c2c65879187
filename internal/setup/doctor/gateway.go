package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

// A gatewayTrial is a trial whose host connects through the gateway.
type gatewayTrial struct{ *trial }

func (t gatewayTrial) enrol(ctx context.Context) error {
	if !t.Config.Gateway.HasTunnels() {
		return skip("gateway.proxy-url is not set")
	}
	if err := t.useToken(ctx, t.mgmt.Gateway.JoinConfig); err != nil {
		return err
	}
	return t.approval(ctx)
}

// connect opens a tunnel, reads through it as a host does, and then knocks where Cluster API would.
func (t gatewayTrial) connect(ctx context.Context) error {
	var own hosts.SlipwayHost
	if err := t.mgmt.Kube.Get(ctx, t.ref.Key(), &own); err != nil {
		return err
	}
	far := &tunnel.Client{
		URL: t.joinConfig.Server, CA: t.joinConfig.CA, Proxy: http.ProxyFromEnvironment,
		Hello: tunnel.Hello{Host: enrolment.IdentityOf(own).User()}, Key: t.key,
	}
	go far.Run(ctx)
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		return far.Dial(ctx, network, address)
	}
	host, err := management.Connect(&rest.Config{Host: "http://gateway", Transport: &http.Transport{DialContext: dial}},
		management.Settings{})
	if err != nil {
		return err
	}
	if err := retry(ctx, func(ctx context.Context) error { return host.Kube.Get(ctx, t.ref.Key(), &own) }); err != nil {
		return err
	}
	err = host.Kube.Get(ctx, client.ObjectKey{Namespace: t.ref.Namespace(), Name: "other"}, &corev1.Secret{})
	if !apierrors.IsForbidden(err) {
		return errors.New("a host could read Secrets that are not its own; " +
			"does a proxy in front of the management cluster ignore impersonation?")
	}
	return t.knock(ctx)
}

// knock asks the proxy for a cluster that it does not know, which only the gateway refuses in these words.
func (t gatewayTrial) knock(ctx context.Context) error {
	proxy, err := url.Parse(t.Config.Gateway.ProxyURL)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://cluster.invalid", nil)
	if err != nil {
		return err
	}
	answer, err := (&http.Transport{Proxy: http.ProxyURL(proxy)}).RoundTrip(request)
	if err == nil {
		err = errors.Join(errors.New(answer.Status), answer.Body.Close())
	}
	if !strings.Contains(err.Error(), "the gateway does not know") {
		return fmt.Errorf("%s is not the gateway: %w", proxy, err)
	}
	return nil
}
