package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeconfig"
)

func (a *app) importCluster() *cobra.Command {
	var path string
	var request client.Import
	var all bool
	var f following
	cmd := a.command("import [NAME]", "Import an existing cluster", func(ctx context.Context, c *client.Client, args []string) error {
		if request.Gateway && len(args) == 1 {
			request.Name = args[0]
			return a.importThroughGateway(ctx, c, request, f)
		} else if request.Gateway {
			return errors.New("give the cluster a name")
		}
		file, err := a.readKubeconfig(path)
		if err != nil {
			return err
		}
		start := func(name, context string, options ...client.Option) (client.Operation, error) {
			one := request
			one.Name, one.Context = name, ""
			if one.Kubeconfig, err = inline(file, context, request.ServiceAccount); err != nil {
				return client.Operation{}, err
			}
			return c.ImportCluster(ctx, one, options...)
		}
		if all {
			return a.importAll(ctx, c, slices.Sorted(maps.Keys(file.Contexts)), strings.Join(args, ""), f, start)
		} else if len(args) == 0 {
			return errors.New("give the cluster a name, or use --all-contexts")
		}
		op, err := start(args[0], request.Context, f.options()...)
		if err != nil {
			return err
		}
		op, err = a.follow(ctx, c, op, f.noWait, "")
		return errors.Join(err, a.report(ctx, op))
	})
	flags := cmd.Flags()
	flags.StringVar(&path, "kubeconfig", "", "The cluster's kubeconfig. Files that it refers to are read here. - is standard input.")
	flags.StringVar(&request.Context, "context", "", "The context to import. Default: the current one.")
	flags.BoolVar(&all, "all-contexts", false, "Import each context, under a name made from its own. NAME is then a prefix.")
	flags.BoolVar(&request.ServiceAccount, "service-account", false,
		"Exchange the credential for a ServiceAccount of Slipway's own. An exec plugin is run here, once.")
	flags.StringVar(&request.DisplayName, "display-name", "", "A name for people, shown in lists.")
	flags.StringVar(&request.Description, "description", "", "Any text.")
	flags.StringToStringVarP(&request.Labels, "label", "l", nil, "KEY=VALUE. Can be repeated.")
	flags.BoolVar(&request.Gateway, "gateway", false,
		"For a cluster that Slipway cannot reach: print the manifest to apply there. For one that was imported so, print it again.")
	cmd.MarkFlagsOneRequired("kubeconfig", "gateway")
	for _, flag := range []string{"kubeconfig", "context", "all-contexts", "service-account"} {
		cmd.MarkFlagsMutuallyExclusive("gateway", flag)
	}
	cmd.MarkFlagsMutuallyExclusive("context", "all-contexts")
	return f.addFlags(cmd)
}

// importThroughGateway returns once it has printed the manifest, since the import waits for that to be applied.
func (a *app) importThroughGateway(ctx context.Context, c *client.Client, request client.Import, f following) error {
	if known, _ := c.Cluster(ctx, request.Name); !known.Imported || !known.Gateway || known.Status == client.StatusBootstrapError {
		op, err := c.ImportCluster(ctx, request, f.options()...)
		if err == nil {
			_, err = a.follow(ctx, c, op, true, "")
		}
		if err != nil {
			return err
		} else if op.State == client.Queued {
			return fmt.Errorf("no worker has taken the import yet; once slipway get %s shows it, run this again for the manifest",
				request.Name)
		}
	}
	manifest, err := c.ImportManifest(ctx, request.Name)
	if err != nil {
		return err
	}
	a.keepOutputPrivate()
	if _, err := a.out.Write(manifest); err != nil {
		return err
	}
	fmt.Fprintf(a.log, "Apply this manifest in the cluster. slipway watch %s follows the import.\n", request.Name)
	return nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameFor makes a cluster's name of a context's. Of a long one it keeps the end, which in the names
// that clouds give is the cluster's own.
func nameFor(prefix, context string) string {
	name := notInName.ReplaceAllString(strings.ToLower(context[strings.LastIndex(context, "/")+1:]), "-")
	if prefix != "" {
		prefix += "-"
	}
	return prefix + strings.Trim(name[max(0, min(len(name), len(prefix)+len(name)-cluster.MaxName)):], "-")
}

// importAll goes on past a context that fails, since each is a cluster of its own.
func (a *app) importAll(ctx context.Context, c *client.Client, contexts []string, prefix string, f following,
	start func(name, context string, options ...client.Option) (client.Operation, error),
) error {
	if len(contexts) == 0 {
		return errors.New("the kubeconfig has no contexts")
	}
	ops, errs := []client.Operation{}, []error{}
	for _, context := range contexts {
		op, err := start(nameFor(prefix, context), context, f.of(context).options()...)
		if err == nil {
			op, err = a.follow(ctx, c, op, f.noWait, op.Cluster+": ")
			ops = append(ops, op)
		}
		if client.Reason(err) == client.ReasonAlreadyImported {
			fmt.Fprintf(a.log, "%s: skipped: %v\n", context, err)
		} else if err != nil {
			errs = append(errs, fmt.Errorf("the context %s: %w", context, err))
		}
	}
	return errors.Join(append(errs, showEach(a, ops, false, summarize))...)
}

func (a *app) readKubeconfig(path string) (*clientcmdapi.Config, error) {
	data, err := a.read(path)
	if err != nil {
		return nil, err
	}
	file, err := kubeconfig.Load(data)
	if err != nil {
		return nil, err
	}
	for _, cluster := range file.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range file.AuthInfos {
		user.LocationOfOrigin = path
	}
	return file, clientcmd.ResolveLocalPaths(file)
}

// inline returns one context as a kubeconfig that refers to nothing. The other contexts'
// credentials never leave this machine.
func inline(whole *clientcmdapi.Config, context string, runPlugin bool) (string, error) {
	file := whole.DeepCopy()
	var err error
	if file.CurrentContext, err = kubeconfig.Choose(file, context); err != nil {
		return "", err
	}
	if err := cmp.Or(clientcmdapi.MinifyConfig(file), clientcmdapi.FlattenConfig(file)); err != nil {
		return "", fmt.Errorf("kubeconfig: %w", err)
	}
	for _, user := range file.AuthInfos {
		if user.TokenFile != "" {
			token, err := os.ReadFile(user.TokenFile)
			if err != nil {
				return "", fmt.Errorf("kubeconfig: %w", err)
			}
			user.Token, user.TokenFile = string(token), ""
		}
		if token := user.AuthProvider; runPlugin && token != nil && token.Config["id-token"] != "" {
			user.Token, user.AuthProvider = token.Config["id-token"], nil
		}
		if runPlugin && user.Exec != nil {
			if err := runExecPlugin(file, user); err != nil {
				return "", fmt.Errorf("the kubeconfig's plugin: %w", err)
			}
		}
	}
	data, err := clientcmd.Write(*file)
	if err != nil {
		return "", err
	}
	config, err := kubeconfig.Parse(data, "")
	if err == nil {
		data, err = config.YAML(file.CurrentContext)
	}
	return string(data), err
}

// runExecPlugin replaces a user's plugin with the credential that it gives. client-go runs plugins
// only on the way to a request, so this makes one that goes nowhere.
func runExecPlugin(file *clientcmdapi.Config, user *clientcmdapi.AuthInfo) error {
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return err
	}
	settings, err := config.TransportConfig()
	if err != nil {
		return err
	}
	if user.Exec = nil; settings.WrapTransport == nil {
		return nil
	}
	response, err := settings.WrapTransport(tokenCatcher{&user.Token}).RoundTrip(&http.Request{Header: http.Header{}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var pair *tls.Certificate
	if pair, err = settings.TLS.GetCertHolder.GetCert(); err != nil || pair == nil {
		return err
	}
	for _, der := range pair.Certificate {
		user.ClientCertificateData = append(user.ClientCertificateData, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	user.ClientKeyData, err = keyutil.MarshalPrivateKeyToPEM(pair.PrivateKey)
	return err
}

type tokenCatcher struct{ token *string }

func (t tokenCatcher) RoundTrip(r *http.Request) (*http.Response, error) {
	*t.token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
