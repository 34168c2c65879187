package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/platform/tunnel"
	"github.com/slipway/slipway/internal/workload"
)

func (a *app) tunnel() *cobra.Command {
	return a.local("tunnel", "Keep an imported cluster's tunnel open; the manifest of import --gateway runs this",
		func(ctx context.Context, _ []string) error {
			var settings workload.TunnelSettings
			if json.Unmarshal([]byte(os.Getenv("SLIPWAY_TUNNEL")), &settings) != nil {
				return errors.New("SLIPWAY_TUNNEL is not set as the manifest of slipway import --gateway sets it")
			}
			far := &tunnel.Client{URL: settings.URL, CA: []byte(settings.CA), Proxy: http.ProxyFromEnvironment}
			var err error
			if far.Hello.Import, far.API, err = describeOwnCluster(ctx); err != nil {
				return err
			}
			far.Hello.Import.ClusterID, far.Hello.Import.Token = settings.ClusterID, settings.Token
			last := ""
			far.Changed = func(err error) {
				now := "The tunnel to " + settings.URL + " is open."
				if err != nil {
					now = "The tunnel is down: " + err.Error()
				}
				if now != last {
					fmt.Fprintln(a.log, now)
				}
				last = now
			}
			far.Run(ctx)
			return nil
		})
}

// describeOwnCluster returns what the gateway is told of the cluster that this runs in, and the HOST:PORT of its API.
func describeOwnCluster(ctx context.Context) (tunnel.Import, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return tunnel.Import{}, "", err
	}
	// HTTPS_PROXY is for the way to Slipway.
	config.Proxy = http.ProxyURL(nil)
	server, urlErr := url.Parse(config.Host)
	own, err := kubernetes.NewForConfig(config)
	if err := errors.Join(urlErr, err); err != nil {
		return tunnel.Import{}, "", err
	}
	system, err := own.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return tunnel.Import{}, "", err
	}
	credential, err := kubeconfig.Config{
		Cluster: clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData},
		User:    clientcmdapi.AuthInfo{Token: config.BearerToken},
	}.YAML("cluster")
	return tunnel.Import{UID: string(system.UID), Kubeconfig: credential}, server.Host, err
}
