package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeconfig"
)

func (a *app) kubeconfig() *cobra.Command {
	var path, role string
	var ttl time.Duration
	var gateway bool
	cmd := a.command("kubeconfig CLUSTER", "Print a kubeconfig with your role",
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			var data []byte
			if gateway {
				data, err = gatewayKubeconfig(ctx, c, args[0])
			} else if data, err = c.Kubeconfig(ctx, args[0], client.Access(role), ttl); err == nil {
				if found, _ := c.Cluster(ctx, args[0]); found.Gateway {
					fmt.Fprintln(a.log, "This kubeconfig works only on the cluster's own site. From elsewhere, use --gateway.")
				}
			}
			if err != nil {
				return err
			} else if path != "" {
				return savePrivate(path, data)
			}
			a.keepOutputPrivate()
			if a.output == "json" {
				data, err = yaml.YAMLToJSON(data)
			}
			if err == nil {
				_, err = a.out.Write(data)
			}
			return err
		})
	cmd.Flags().StringVarP(&path, "file", "f", "", "Save it in this file, which only you can read.")
	cmd.Flags().BoolVar(&gateway, "gateway", false,
		"Go through Slipway, under your own name. The kubeconfig then has no secret, and does not expire.")
	cmd.Flags().StringVar(&role, "role", "", "viewer, editor or admin, if you want less than your own role.")
	cmd.Flags().DurationVar(&ttl, "ttl", 0, "How long it lasts, from 10m. Default: the server's, 8h.")
	cmd.MarkFlagsMutuallyExclusive("gateway", "role")
	cmd.MarkFlagsMutuallyExclusive("gateway", "ttl")
	return cmd
}

// gatewayKubeconfig has the kubeconfig run this very command, for the server under the address that it is known by here.
func gatewayKubeconfig(ctx context.Context, c *client.Client, name string) ([]byte, error) {
	data, err := c.GatewayKubeconfig(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := kubeconfig.Load(data)
	if err != nil {
		return nil, err
	}
	command := "slipway"
	if _, err := exec.LookPath(command); err != nil {
		if command, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	for _, user := range file.AuthInfos {
		user.Exec = kubeconfig.Plugin(command, c.Server, cmp.Or(c.Organization, cluster.DefaultOrganization), name)
	}
	return clientcmd.Write(*file)
}

func (a *app) credential() *cobra.Command {
	return a.command("credential CLUSTER", "Print your token for kubectl; the kubeconfigs of --gateway run this",
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			token := strings.TrimSpace(c.Token)
			if c.TokenSource != nil {
				token, err = c.TokenSource.Token(ctx)
			}
			if err != nil {
				return err
			} else if token == "" {
				return errors.New("you are not logged in to " + c.Server + "; run slipway login " + c.Server + ", or set SLIPWAY_TOKEN")
			}
			status := &clientauthentication.ExecCredentialStatus{
				Token: kubeconfig.ScopedToken(cmp.Or(c.Organization, cluster.DefaultOrganization), args[0], token),
			}
			if expiry := kubeconfig.TokenExpires(token); !expiry.IsZero() {
				status.ExpirationTimestamp = new(metav1.NewTime(expiry.Add(-renewalMargin)))
			}
			return json.NewEncoder(a.out).Encode(clientauthentication.ExecCredential{
				TypeMeta: metav1.TypeMeta{APIVersion: kubeconfig.PluginAPIVersion, Kind: "ExecCredential"}, Status: status,
			})
		})
}
