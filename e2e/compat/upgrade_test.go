//go:build long

package compat

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/audit"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

const (
	patience = 6 * time.Minute
	password = "correct-horse-battery"
	hook     = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/test"
)

// TestAnUpgrade lets a release store things and start operations, and then puts today's binaries in its place.
func TestAnUpgrade(t *testing.T) {
	stacktest.Need(t, process.CanBeRoot(t.Context()), "root or sudo, for test hosts")
	commits := []string{*record}
	if *record == "" {
		commits = releases(t)
	}
	for _, commit := range commits {
		t.Run(filepath.Base(commit), func(t *testing.T) {
			old := stacktest.NewUser(t, startRelease(t, filepath.Base(commit))).In("team")
			storeThings(old)
			running := startOperations(old)
			if *record != "" {
				dump(old)
			}
			before := stateOf(old)

			s := old.Stack
			s.Source, s.Bin = stacktest.Source(), filepath.Join(stacktest.Source(), "bin")
			// That is what the first release calls its ingress.
			require.NoError(t, s.Daemon("gateway").Stop(syscall.SIGKILL))
			require.NoError(t, errors.Join(stacktest.Build(t.Context()), s.Save(), s.Up(t.Context(), true)))
			today := old.With("PATH=" + s.Bin + ":" + old.Getenv("PATH"))
			require.NotEqual(t, old.Run(`command -v slipway`), today.Run(`command -v slipway`))

			assert.Equal(t, before, stateOf(old), "as the released CLI sees it")
			finishOperations(today, running)
			for _, u := range []*stacktest.User{old, today} {
				useWhatWasStored(u)
			}
			useTheReleasedAgents(old, today)
			updateInPlace(today)
			useTerraform(old)
			assert.Subset(t, strings.Fields(today.Run(machines)), strings.Fields(before.machines), "no machine is replaced")

			old.Run(`slipway delete real --yes`)
			today.Run(`for name in waiting moving halted theirs; do slipway delete $name --yes; done`)
			check := audit.Audit{Stack: s, Backend: backendtest.Open(today), Organization: "team", Secrets: []string{password}}
			stacktest.Eventually(t, time.Minute, func(t require.TestingT) {
				findings, err := check.Run(today.T.Context())
				require.NoError(t, err)
				require.Empty(t, findings)
			})
		})
	}
}

// startRelease builds a commit, and starts the stack with that commit's own make dev.
func startRelease(t *testing.T, commit string) *stack.Stack {
	t.Helper()
	cache, err := programs.UserCache(os.Stderr)
	require.NoError(t, err)
	source, err := cache.Once("release-"+commit, "Building the release "+commit, func(dir string) error {
		return process.Run(t.Context(), "bash", "-eo", "pipefail", "-c",
			`mkdir "$0" && git -C "$1" archive "$2" | tar x -C "$0" && make -C "$0" binaries terraform VERSION="$2"`,
			dir, stacktest.Source(), commit)
	})
	require.NoError(t, err)
	fixture := &stacktest.Fixture{Name: "compat", Start: func(ctx context.Context, s *stack.Stack) error {
		s.Source, s.Bin = source, filepath.Join(source, "bin")
		return cmp.Or(s.Save(), process.Run(ctx, "make", "-C", source, "dev", "VERSION="+commit, "DIR="+s.Dir), s.Reload())
	}}
	t.Cleanup(func() {
		if t.Failed() {
			fixture.KeepLogs()
		}
		assert.NoError(t, errors.Join(fixture.Stack(t).Daemon("gateway").Stop(syscall.SIGKILL), fixture.Down()))
	})
	return fixture.Stack(t)
}

const realCluster = `name: real
version: 1.33.4
labels: {site: hall-3}
controlPlane: {apiServerArgs: {event-ttl: 2h}}
addons:
  - {name: word, manifest: "{apiVersion: v1, kind: Secret, metadata: {name: word}, stringData: {word: {secretRef: word}}}"}
  - {name: chart, helm: {repository: CHARTS, chart: greeting, version: 1.0.0, values: {word: {secretRef: word}}}}
`

const terraformFile = `terraform {
  required_providers {
    slipway = { source = "slipway.dev/slipway/slipway" }
  }
}
resource "slipway_cluster" "managed" {
  name     = "managed"
  template = "simulated"
  pools    = [{ name = "workers", count = 1 }]
}
`

const plugins = ".terraform.d/plugins/slipway.dev/slipway/slipway/0.1.0/linux_" + runtime.GOARCH

func join(u *stacktest.User, cluster, role, host string) {
	u.T.Helper()
	u.Run(`slipway-dev host add "$3" && slipway join-command "$1" --role "$2" | slipway-dev host exec "$3" -- sh`, cluster, role, host)
}

func storeThings(u *stacktest.User) {
	u.Run(`slipway org set team --address-pool pods=10.128.0.0/10/18 && echo "$1" | slipway secret set word`, password)
	u.Run(`echo '{name: prod, provider: simulated, variables: {SIZE: large}}' | slipway cloud-account set -f -`)
	u.Run(`slipway template set stored "$1"/dev/simulator/templates/simulated`, u.Stack.Source)
	u.Run(`slipway token create ci --role editor | slipway login "$SLIPWAY_SERVER"`)

	charts := u.ServeChart("greeting", "{apiVersion: v1, kind: Secret, metadata: {name: greeting}, stringData: {word: {{ .Values.word }}}}")
	u.Write("real.yaml", strings.Replace(realCluster, "CHARTS", charts, 1))
	u.Run(`slipway apply -f real.yaml --no-wait`)
	join(u, "real", "control-plane", "real-1")
	join(u, "real", "workers", "real-2")
	u.Run(`slipway watch real`)

	u.Write("theirs", u.Stack.StandIn("theirs"))
	u.Run(`slipway import theirs --kubeconfig theirs`)
	u.Run(`echo '{name: gone, template: stored, pools: []}' | slipway apply -f - && slipway delete gone --yes`)
	u.Write("main.tf", terraformFile)
	u.Run(`mkdir -p "$1" && cp "$2"/terraform-provider-slipway "$1" && ln -s "$3" tofu && ./tofu init && ./tofu apply -auto-approve`,
		plugins, u.Stack.Bin, stacktest.Program(u.T, programs.OpenTofu))
}

// startOperations returns the IDs of those that are under way. It also leaves a rollout halted.
func startOperations(u *stacktest.User) []string {
	start := func(file string) string {
		return stacktest.JSON[client.Operation](u, `echo "$1" | slipway apply -f - --no-wait -o json`, file).ID
	}
	u.Run(`echo '{name: halted, template: simulated}' | slipway apply -f -`)
	start(`{name: halted, template: simulated, variables: {FAULT: no capacity}}`)
	u.Await(patience, `slipway get halted`, "no capacity")
	u.Run(`slipway cancel halted`)

	u.Run(`echo '{name: moving, template: stored, cloudAccount: prod, version: 1.33}' | slipway apply -f -`)
	u.Run(`kubectl -n "$1" annotate machines -l slipway.dev/role=workers "$2"=`, u.Cluster("moving").Namespace, hook)
	upgrade := start(`{name: moving, template: stored, cloudAccount: prod, version: 1.34}`)
	create := start(`{name: waiting, pools: []}`)
	u.Await(patience, `slipway get moving; slipway get waiting`, "Wait for the machines of workers", "control-plane: 0 of 1 hosts")
	return []string{upgrade, create}
}

// machines lists those that no operation of the test is meant to replace.
const machines = `kubectl get machines -A -l 'cluster.x-k8s.io/cluster-name in (real, managed)' -o jsonpath='{.items[*].metadata.uid}'`

type state struct{ machines, files, tokens, secrets, accounts, history string }

func stateOf(u *stacktest.User) state {
	return state{
		machines: u.Run(machines),
		files: u.Run(
			`for name in real waiting moving halted theirs managed; do slipway get $name --spec; slipway get $name | grep ^Status; done`),
		tokens:   u.Run(`slipway token list -o json`),
		secrets:  u.Run(`slipway secret list -o json`),
		accounts: u.Run(`slipway cloud-account list -o json; slipway org get team; slipway template get stored`),
		history:  u.Run(`slipway history real -o json; slipway history gone -o json`),
	}
}

func finishOperations(u *stacktest.User, ids []string) {
	u.Run(`kubectl -n "$1" annotate machines --all "$2"-`, u.Cluster("moving").Namespace, hook)
	join(u, "waiting", "control-plane", "waiting-1")
	for _, id := range ids {
		u.Run(`slipway watch "$1"`, id)
	}
	u.Run(`echo '{name: halted, template: simulated}' | slipway apply -f -`)
}

func useWhatWasStored(u *stacktest.User) {
	saved := u.With("SLIPWAY_SERVER=", "SLIPWAY_TOKEN=", "SLIPWAY_ORG=")
	assert.Contains(u.T, saved.Run(`slipway whoami`), "editor in team")
	assert.Equal(u.T, "6", saved.Run(`slipway list | grep -c RUNNING`))
	for _, name := range []string{"real", "waiting", "moving", "halted", "theirs", "managed"} {
		assert.Equal(u.T, name+": no changes", saved.Run(`slipway get "$1" --spec | slipway apply -f -`, name))
	}
	assert.Equal(u.T, password+password, saved.Run(`slipway kubeconfig real -f real.kubeconfig && slipway describe real >&2 &&
		for name in word greeting; do kubectl --kubeconfig real.kubeconfig get secret $name -o jsonpath={.data.word} | base64 -d; done`))
}

// useTheReleasedAgents has one follow a change of settings, give up its node, and join again.
func useTheReleasedAgents(old, today *stacktest.User) {
	t := old.T
	agent := old.Run(`slipway-agent --version`)
	assert.Equal(t, agent, today.Run(`slipway-dev host exec real-2 -- slipway-agent --version`))
	old.Run(`echo 'hosts: {users: [{name: oncall}]}' >>real.yaml && slipway apply -f real.yaml`)
	today.Await(patience, `slipway-dev host exec real-2 -- id oncall`)

	today.Run(`slipway-dev host add real-3`)
	old.Run(`echo 'pools: [{name: workers}, {name: more, kubeletArgs: {v: 2}}]' >>real.yaml && slipway apply -f real.yaml --no-wait`)
	old.Await(patience, `slipway get real`, "more: 0 of 1 hosts")
	old.Run(`slipway-dev host exec real-3 -- sh -c 'cat >/tmp/agent; chmod +x /tmp/agent' <"$(command -v slipway-agent)"
		curl -fsS -H "Authorization: Bearer $SLIPWAY_TOKEN" "$SLIPWAY_SERVER/v1/orgs/team/clusters/real/bootstrap-kubeconfig?role=more" |
			slipway-dev host exec real-3 -- /tmp/agent join
		slipway watch real`)
	assert.Equal(t, agent, today.Run(`slipway-dev host exec real-3 -- slipway-agent --version`))
	assert.Equal(t, 3, today.Cluster("real").Health.ReadyNodes)
}

// updateInPlace upgrades the released cluster, whose one control plane can never be replaced, and moves it onto the balancer.
func updateInPlace(u *stacktest.User) {
	t := u.T
	u.Run(`sed -i 's/^version: .*/version: 1.34.3/' real.yaml`)
	assert.Regexp(t, "the agent of real-1 is too old.*slipway join-command real --role control-plane", u.Fail(`slipway apply -f real.yaml`))
	for host, role := range map[string]string{"real-1": "control-plane", "real-2": "workers", "real-3": "more"} {
		u.Run(`slipway join-command real --role "$1" | slipway-dev host exec "$2" -- sh`, role, host)
	}
	u.Await(patience, `slipway plan -f real.yaml`, "changes real-1 in place")
	u.Run(`slipway apply -f real.yaml`)
	const kubectl = `slipway kubeconfig real -f real.kubeconfig && kubectl --kubeconfig real.kubeconfig `
	assert.Equal(t, "3", u.Run(kubectl+`get nodes | grep -c ' Ready .* v1.34.3'`))

	u.Run(`sed -i 's/^controlPlane: {/&nodeLocalBalancer: true, /' real.yaml && slipway apply -f real.yaml`)
	assert.Contains(t, u.Run(`slipway-dev host exec real-2 -- cat /etc/kubernetes/kubelet.conf`), "https://localhost:7445")
	assert.Equal(t, "2", u.Run(kubectl+`get configmaps -A -o yaml | grep -c 'server: https://localhost:7445'`))
	join(u, "real", "control-plane", "real-4")
	join(u, "real", "control-plane", "real-5")
	u.Run(`sed -i 's/^controlPlane: {/&count: 3, /' real.yaml && slipway apply -f real.yaml`)
	assert.Equal(t, 5, u.Cluster("real").Health.ReadyNodes)
	assert.Equal(t, "real: no changes", u.Run(`slipway apply -f real.yaml`))
}

// useTerraform changes the cluster with the released provider, and then opens its state with today's.
func useTerraform(u *stacktest.User) {
	u.Run(`./tofu plan -detailed-exitcode && sed -i 's/count = 1/count = 2/' main.tf && ./tofu apply -auto-approve`)
	_, err := stacktest.Make(u.T.Context(), "terraform")
	require.NoError(u.T, err)
	u.Run(
		`cp "$2"/terraform-provider-slipway "$1" && rm -r .terraform .terraform.lock.hcl && ./tofu init && ./tofu plan -detailed-exitcode`,
		plugins, u.Stack.Bin)
}

// dump saves the database and the clusters' files for the quick checks.
func dump(u *stacktest.User) {
	folder := filepath.Join("testdata", *record)
	rows := u.Run(`pg_dump --no-owner --inserts "$1" | grep -vE '^(--|\\(un)?restrict|$)'`, u.Stack.DatabaseURL("postgres"))
	write(u.T.(*testing.T), folder+"/database.sql", strings.ReplaceAll(rows, u.Stack.Dir, "/var/lib/slipway")+"\n")
	var files strings.Builder
	for _, c := range stacktest.JSON[[]client.Cluster](u, `slipway list --status running -o json`) {
		files.WriteString(
			u.Run(`for path in $(git -C "$2" ls-tree -r --name-only main); do echo "-- $1/$path --"; git -C "$2" show "main:$path"; done`,
				c.Name, c.Repository) + "\n")
	}
	write(u.T.(*testing.T), folder+"/repositories.txt", files.String())
}
