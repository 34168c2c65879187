package kubeconfig

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/dev/pki"
)

const twoContexts = `apiVersion: v1
kind: Config
current-context: b
contexts:
- {name: a, context: {cluster: a, user: a}}
- {name: b, context: {cluster: b, user: b}}
clusters:
- {name: a, cluster: {server: "https://a.invalid"}}
- {name: b, cluster: {server: "https://b.invalid/k8s/clusters/c-1", tls-server-name: api, proxy-url: "socks5://proxy.invalid:1080"}}
users:
- {name: a, user: {exec: {command: aws}}}
- {name: b, user: {token: "hunter2\n"}}
`

func TestOnlyTheChosenContextIsKept(t *testing.T) {
	for _, file := range []string{twoContexts, "\ufeff---\r\n" + strings.ReplaceAll(twoContexts, "\n", "\r\n")} {
		c, err := Parse([]byte(file), "")
		require.NoError(t, err)
		assert.Equal(t, "hunter2", c.User.Token)
		assert.Equal(t, clientcmdapi.Cluster{
			Server: "https://b.invalid/k8s/clusters/c-1", TLSServerName: "api", ProxyURL: "socks5://proxy.invalid:1080",
		}, c.Cluster)
		stored, err := c.YAML("x")
		require.NoError(t, err)
		assert.NotRegexp(t, "a.invalid|aws", string(stored))
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"current-context: b", "current-context: a", "never runs; use --service-account"},
		{"current-context: b", "", "no current context; choose one with --context: a, b"},
		{"current-context: b", "current-context: c", `no context "c"`},
		{"token:", "auth-provider: {name: oidc}, token:", "never runs"},
		{"token:", "tokenFile: /etc/shadow, token:", "never reads"},
		{"token:", "client-key: /etc/key, token:", "never reads"},
		{"tls-server-name: api", "certificate-authority: /etc/ca", "never reads"},
		{"tls-server-name: api", "certificate-authority-data: hunter2!", "not base64"},
		{"tls-server-name: api", "certificate-authority-data: aHVudGVyMg==", "cannot be used"},
		{"https://b.", "http://b.", "https://"},
		{"https://b.", "https://u:hunter2@b.", "no credentials"},
		{"socks5://", "file://", "proxy-url"},
		{`hunter2\n`, `hunter2\nX-Header: y`, "line break inside"},
		{`"hunter2\n"}}`, `[hunter2`, "is not a kubeconfig"},
		{"cluster: b, user: b", "cluster: b, user: c", "lacks the cluster or the user"},
	} {
		_, err := Parse([]byte(strings.Replace(twoContexts, c.old, c.new, 1)), "")
		require.ErrorContains(t, err, c.want, c.new)
		assert.NotContains(t, err.Error(), "hunter2", c.new)
	}
}

func TestACertificateThatRunsOut(t *testing.T) {
	end := time.Date(2030, 5, 20, 12, 0, 0, 0, time.UTC)
	pair, err := pki.NewAuthority(pki.Request{Name: "user", NotAfter: end})
	require.NoError(t, err)
	c := Config{User: clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert}}

	warnings, err := c.Validate(end.AddDate(0, -3, 0))
	require.NoError(t, err)
	assert.Empty(t, warnings)
	warnings, err = c.Validate(end.AddDate(0, 0, -10))
	require.NoError(t, err)
	assert.Contains(t, strings.Join(warnings, ""), "expires on 2030-05-20")
	_, err = c.Validate(end.Add(time.Hour))
	assert.ErrorContains(t, err, "expired on 2030-05-20")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(twoContexts))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(data, "")
		if err != nil {
			return
		}
		config := c.REST()
		require.Empty(t, config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile)
		require.True(t, config.ExecProvider == nil && config.AuthProvider == nil)
	})
}
