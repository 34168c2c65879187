package kubeconfig

import (
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// PluginAPIVersion is that of the ExecCredential which slipway credential prints.
const PluginAPIVersion = "client.authentication.k8s.io/v1"

// Plugin has kubectl get its credential for a cluster from the CLI, which gives it only the one for this server.
func Plugin(command, server, organization, cluster string) *clientcmdapi.ExecConfig {
	return &clientcmdapi.ExecConfig{
		APIVersion: PluginAPIVersion, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: command, Args: []string{"credential", cluster, "--org=" + organization, "--server=" + server},
		InstallHint: "Put the slipway command on your PATH, and run slipway login.",
	}
}

const scopePrefix = "cluster:"

// ScopedToken returns a token that also says which cluster its requests are for. That gives it no rights, and takes none.
func ScopedToken(organization, cluster, token string) string {
	return scopePrefix + organization + "/" + cluster + ":" + token
}

// ParseScopedToken is the inverse of ScopedToken. cluster is ORGANIZATION/NAME.
func ParseScopedToken(scoped string) (cluster, token string, ok bool) {
	rest, prefixed := strings.CutPrefix(scoped, scopePrefix)
	cluster, token, ok = strings.Cut(rest, ":")
	return cluster, token, ok && prefixed
}
