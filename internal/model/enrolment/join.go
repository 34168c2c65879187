package enrolment

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	certificatesv1 "k8s.io/api/certificates/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"
)

// A JoinConfig is all that a host needs to enrol. It travels as a bootstrap kubeconfig.
type JoinConfig struct {
	Scope Scope
	// Server is the management cluster's API as hosts reach it, and ServerName the name in its
	// certificate if that is another.
	Server, ServerName string
	CA                 []byte
	Token              string
	// Labels are for a host that joins a pool, as KEY=VALUE,KEY=VALUE. Only the join command has them.
	Labels string
}

// Signer returns the one that the host asks for its certificate.
func (i JoinConfig) Signer() string {
	if IsGateway(i.Server) {
		return GatewaySigner
	}
	return certificatesv1.KubeAPIServerClientSignerName
}

// Kubeconfig returns the join config as a kubeconfig, in JSON and on one line.
func (i JoinConfig) Kubeconfig() ([]byte, error) {
	return json.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: "enrol",
		Clusters: []clientcmdv1.NamedCluster{{Name: i.Scope.Cluster, Cluster: clientcmdv1.Cluster{
			Server: i.Server, TLSServerName: i.ServerName, CertificateAuthorityData: i.CA,
		}}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: i.Scope.Role, AuthInfo: clientcmdv1.AuthInfo{Token: i.Token}}},
		Contexts: []clientcmdv1.NamedContext{{Name: "enrol", Context: clientcmdv1.Context{
			Cluster: i.Scope.Cluster, AuthInfo: i.Scope.Role, Namespace: i.Scope.Namespace,
		}}},
	})
}

// ParseKubeconfig is the inverse of Kubeconfig, and takes YAML too.
func ParseKubeconfig(data []byte) (JoinConfig, error) {
	var config clientcmdv1.Config
	if err := yaml.Unmarshal(data, &config); err != nil {
		return JoinConfig{}, errors.New("the bootstrap kubeconfig is not valid YAML or JSON; was the command cut off?")
	}
	if len(config.Clusters) != 1 || len(config.AuthInfos) != 1 || len(config.Contexts) != 1 || config.AuthInfos[0].AuthInfo.Token == "" {
		return JoinConfig{}, errors.New("a bootstrap kubeconfig has one cluster, one context, and one user with a token")
	}
	cluster, user := config.Clusters[0], config.AuthInfos[0]
	return JoinConfig{
		Scope:  Scope{Namespace: config.Contexts[0].Context.Namespace, Cluster: cluster.Name, Role: user.Name},
		Server: cluster.Cluster.Server, ServerName: cluster.Cluster.TLSServerName, CA: cluster.Cluster.CertificateAuthorityData,
		Token: user.AuthInfo.Token,
	}, nil
}

// An Agent is one build of the agent, and where hosts fetch it.
type Agent struct{ URL, SHA256 string }

// Architectures gives what `uname -m` prints on each architecture that the agent is built for.
var Architectures = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// JoinCommand returns one shell line that enrols the host it is run on. agents is by architecture.
//
// The line is a single subshell, so a copy that is cut off anywhere runs nothing. It carries the
// agent's checksum, so the download needs no trust. The token passes through a builtin and a pipe,
// and so never shows in the list of processes.
func (i JoinConfig) JoinCommand(agents map[string]Agent) (string, error) {
	kubeconfig, err := i.Kubeconfig()
	if err != nil {
		return "", err
	}
	var choices strings.Builder
	for _, arch := range slices.Sorted(maps.Keys(agents)) {
		fmt.Fprintf(&choices, "%s) u=%s c=%s;; ", Architectures[arch], shellescape.Quote(agents[arch].URL), agents[arch].SHA256)
	}
	sudo, join := "sudo", "join"
	if IsGateway(i.Server) {
		// The tunnel takes the proxy that the download does.
		sudo = "'sudo --preserve-env=https_proxy,HTTPS_PROXY,no_proxy,NO_PROXY'"
	}
	if i.Labels != "" {
		join += " --labels " + shellescape.Quote(i.Labels)
	}
	return "(" + strings.Join([]string{
		`no() { echo "slipway: $1" >&2; exit 1; }`,
		`case $(uname -m) in ` + choices.String() + `*) no "there is no agent for $(uname -m)";; esac`,
		`s=; [ "$(id -u)" = 0 ] || s=` + sudo,
		// Not /tmp, from which hardened hosts run nothing.
		`f=$($s mktemp /usr/local/bin/.slipway-agent.XXXXXX) || exit`,
		`trap '$s rm -f "$f"' EXIT`,
		`if command -v curl >/dev/null; then curl -fsSL "$u"; else wget -nv -O- "$u"; fi | $s tee "$f" | sha256sum | grep ` +
			`-q "^$c " || no "the agent from $u is missing, cut off or altered"`,
		`$s chmod 700 "$f" && $s test -x "$f" || no "programs cannot run from /usr/local/bin; take noexec off its mount"`,
		`printf %s ` + shellescape.Quote(string(kubeconfig)) + ` | $s "$f" ` + join,
	}, "; ") + ")", nil
}
