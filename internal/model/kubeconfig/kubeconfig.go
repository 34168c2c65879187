// Package kubeconfig makes a kubeconfig from a user safe for the server to use.
package kubeconfig

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
)

const (
	maxSize = 1 << 20
	// notice is how long before a credential expires a warning is given.
	notice = 30 * 24 * time.Hour
)

// A Config is one cluster and one user, with everything inline and nothing to run.
type Config struct {
	Cluster clientcmdapi.Cluster
	User    clientcmdapi.AuthInfo
}

var lineNumber = regexp.MustCompile(`line \d+`)

// Load parses a kubeconfig without following anything in it. Its errors never quote the file.
func Load(data []byte) (*clientcmdapi.Config, error) {
	if len(data) > maxSize {
		return nil, invalid("is larger than %d MiB", maxSize>>20)
	}
	file, err := clientcmd.Load(data)
	switch {
	case err == nil:
		return file, nil
	case strings.Contains(err.Error(), "illegal base64"):
		return nil, invalid("has a -data field that is not base64")
	case strings.Contains(err.Error(), "UTF-8"):
		return nil, invalid("is not UTF-8 text")
	case strings.Contains(err.Error(), "duplicate name"):
		return nil, invalid("gives one name to two clusters, users or contexts")
	}
	if line := lineNumber.FindString(err.Error()); line != "" {
		return nil, invalid("is not a kubeconfig in YAML or JSON; see %s, and look for tabs and no-break spaces", line)
	}
	return nil, invalid("is not a kubeconfig in YAML or JSON; it needs apiVersion: v1 and kind: Config, and nothing around it")
}

// Choose returns the context to use: the one named, else the current one, else the only one.
func Choose(file *clientcmdapi.Config, context string) (string, error) {
	names := slices.Sorted(maps.Keys(file.Contexts))
	if context = cmp.Or(context, file.CurrentContext); context == "" && len(names) == 1 {
		context = names[0]
	}
	switch {
	case len(names) == 0:
		return "", invalid("has no contexts")
	case context == "":
		return "", invalid("has no current context; choose one with --context: %s", strings.Join(names, ", "))
	case file.Contexts[context] == nil:
		return "", invalid("has no context %q; choose one with --context: %s", context, strings.Join(names, ", "))
	}
	return context, nil
}

// Parse returns one context of a kubeconfig. It refuses one that would have the server run a
// command or read a file.
func Parse(data []byte, context string) (Config, error) {
	file, err := Load(data)
	if err != nil {
		return Config{}, err
	}
	if context, err = Choose(file, context); err != nil {
		return Config{}, err
	}
	cluster, user := file.Clusters[file.Contexts[context].Cluster], file.AuthInfos[file.Contexts[context].AuthInfo]
	switch {
	case cluster == nil || user == nil:
		return Config{}, invalid("lacks the cluster or the user of the context %q", context)
	case user.Exec != nil || user.AuthProvider != nil:
		return Config{}, invalid("gets its credential from a plugin, which the server never runs; use --service-account, which " +
			"runs it on your machine, or give the user a token")
	case cluster.CertificateAuthority+user.ClientCertificate+user.ClientKey+user.TokenFile != "":
		return Config{},
			invalid("refers to files, which the server never reads; import with the CLI, or use kubectl config view --minify --flatten")
	}
	c := Config{
		Cluster: clientcmdapi.Cluster{
			Server: strings.TrimSpace(cluster.Server), TLSServerName: cluster.TLSServerName, ProxyURL: cluster.ProxyURL,
			CertificateAuthorityData: cluster.CertificateAuthorityData, InsecureSkipTLSVerify: cluster.InsecureSkipTLSVerify,
		},
		User: clientcmdapi.AuthInfo{
			Token: strings.TrimSpace(user.Token), ClientCertificateData: user.ClientCertificateData, ClientKeyData: user.ClientKeyData,
			Username: user.Username, Password: user.Password, Impersonate: user.Impersonate, ImpersonateGroups: user.ImpersonateGroups,
		},
	}
	return c, c.check()
}

func (c Config) check() error {
	if server, err := url.Parse(c.Cluster.Server); err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil ||
		server.RawQuery != "" {
		return invalid("must have a server that begins with https://, and holds no credentials")
	}
	if proxy, err := url.Parse(c.Cluster.ProxyURL); c.Cluster.ProxyURL != "" &&
		(err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)) {
		return invalid("has a proxy-url that does not begin with http://, https:// or socks5://")
	}
	if strings.ContainsFunc(c.User.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return invalid("has a token with a space or a line break inside it")
	}
	if c.User.Token == "" && len(c.User.ClientCertificateData) == 0 && c.User.Username == "" {
		return invalid("has a user with no token and no client certificate")
	}
	if _, err := rest.TLSConfigFor(c.REST()); err != nil {
		return invalid("has certificates that cannot be used: %v", err)
	}
	return nil
}

// Validate refuses a credential that has expired, and warns of what will cause trouble later.
func (c Config) Validate(now time.Time) (warnings []string, err error) {
	const date = "2006-01-02 15:04 MST"
	switch expires := c.Expires(); {
	case expires.IsZero():
	case expires.Before(now):
		return nil, invalid("has a credential that expired on %s", expires.UTC().Format(date))
	case expires.Sub(now) < notice:
		warnings = append(warnings,
			fmt.Sprintf("The kubeconfig's credential expires on %s. Importing with --service-account gives Slipway one that lasts.",
				expires.UTC().Format(date)))
	}
	if c.Cluster.InsecureSkipTLSVerify {
		warnings = append(warnings, "The kubeconfig does not verify the server's certificate.")
	}
	return warnings, nil
}

// Expires returns when the credential runs out, or the zero time if it does not say.
func (c Config) Expires() time.Time {
	if certificates, err := cert.ParseCertsPEM(c.User.ClientCertificateData); err == nil {
		return certificates[0].NotAfter
	}
	return TokenExpires(c.User.Token)
}

// TokenExpires returns when a JWT runs out, or the zero time for a token that does not say. It checks no signature.
func TokenExpires(token string) time.Time {
	var claims struct {
		Expires int64 `json:"exp"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil &&
			claims.Expires > 0 {
			return time.Unix(claims.Expires, 0)
		}
	}
	return time.Time{}
}

// REST returns the client's configuration, but for the proxy, which is the dialler's to set.
func (c Config) REST() *rest.Config {
	return &rest.Config{
		Host: c.Cluster.Server, BearerToken: c.User.Token, Username: c.User.Username, Password: c.User.Password,
		Impersonate: rest.ImpersonationConfig{UserName: c.User.Impersonate, Groups: c.User.ImpersonateGroups},
		TLSClientConfig: rest.TLSClientConfig{
			CAData: c.Cluster.CertificateAuthorityData, Insecure: c.Cluster.InsecureSkipTLSVerify, ServerName: c.Cluster.TLSServerName,
			CertData: c.User.ClientCertificateData, KeyData: c.User.ClientKeyData,
		},
	}
}

// WithToken returns the same cluster with another credential.
func (c Config) WithToken(token string) Config {
	return Config{Cluster: c.Cluster, User: clientcmdapi.AuthInfo{Token: token}}
}

// YAML writes a kubeconfig whose cluster, user and context all have one name.
func (c Config) YAML(name string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: &c.Cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: &c.User},
	})
}

func invalid(format string, args ...any) error {
	var problems document.Problems
	problems.Add("kubeconfig", format, args...)
	return failure.Refuse(problems)
}
