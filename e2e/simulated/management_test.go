package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

// eu is the extra management cluster of TestSeveralManagementClusters.
const eu = "eu"

// onTwoManagementClusters starts a stack of its own, so that all other tests see an installation that has only one. It returns
// a function that runs a subtest there.
func onTwoManagementClusters(t *testing.T) func(name string, test func(*user)) {
	t.Helper()
	own := &stacktest.Fixture{Name: "several", Start: func(ctx context.Context, s *stack.Stack) error {
		s.Settings = []string{"SLIPWAY_WORKER_HEALTH_INTERVAL=1h", "SLIPWAY_DEADLINES_RELEASE=5s"}
		return cmp.Or(stacktest.Build(ctx), s.Up(ctx, false))
	}}
	s := own.Stack(t)
	t.Cleanup(func() {
		if stacktest.Borrowed() != "" {
			return
		} else if t.Failed() {
			own.KeepLogs()
		}
		assert.NoError(t, errors.Join(recordHistories(s), own.Down()))
	})
	stacktest.NewUser(t, s).Run(`slipway-dev management add "$1" && slipway management add "$1" --capacity 500`, eu)
	return func(name string, test func(*user)) {
		t.Run(name, func(t *testing.T) {
			u := newUserOf(t, s)
			test(u)
			u.deleteAll()
		})
	}
}

func TestSeveralManagementClusters(t *testing.T) {
	run := onTwoManagementClusters(t)
	run("registration", (*user).testRegistration)
	run("placement", (*user).testPlacement)
	var beside sync.WaitGroup
	for name, test := range map[string]func(*user){
		"move": (*user).testMove, "hosts": (*user).testHostsFollow, "refusals": (*user).testMovesThatAreRefused,
		"stops": (*user).testMovesThatAreStopped,
	} {
		beside.Go(func() { run(name, test) })
	}
	beside.Wait()
	run("terraform", (*user).testMoveByTerraform)
	run("outage", (*user).testOutage)
	run("takeover", (*user).testTakeover)
	run("faults", func(u *user) { u.testFaultsOfMoves(failAfter) })
}

func (u *user) deleteAll() {
	u.T.Helper()
	u.Run(`slipway list | awk 'NR > 1 { print $1 }' | xargs -r -P 0 -n 1 slipway delete --yes --force --delete-workloads`)
}

func (u *user) euRecord() client.ManagementCluster {
	u.T.Helper()
	return stacktest.JSON[client.ManagementCluster](u.User, `slipway management get "$1" -o json`, eu)
}

func (u *user) testRegistration() {
	t := u.T
	assert.Regexp(t, `(?s)default +up +0/1000 +yes .*eu +up +0/500 +- +https://127.0.0.1`, u.Run(`slipway management list`))
	extra := u.Stack.Extras()[eu]
	for script, message := range map[string]string{
		`add again --kubeconfig ` + extra.Kubeconfig("admin"):   "already registered, as eu",
		`add again --kubeconfig ` + u.Stack.Kubeconfig("admin"): "already registered, as default",
		`add weak --kubeconfig ` + extra.Kubeconfig("worker"):   "cluster-admin",
		`add default --kubeconfig ` + extra.Kubeconfig("admin"): "already registered, as eu",
		`add new`:                           "give its kubeconfig",
		`add new --cluster none`:            `has no cluster "none"`,
		`add New_Name --cluster none`:       "name",
		`add eu --hosts-url 127.0.0.1:6443`: "https://HOST:6443",
		`add eu --image some/image`:         "also give --kubeconfig or --cluster",
		`add eu --service-account`:          "need --kubeconfig",
		`add eu --capacity 0`:               "at least 1",
		`drain eu default`:                  "drain NAME --to TO",
		`remove default`:                    "has Slipway's secrets",
		`remove none`:                       "there is no management cluster",
		`drain eu --to eu`:                  "must name another",
	} {
		assert.Contains(t, u.Fail(`slipway management `+script), message, script)
	}
	admin := u.As(client.Admin)
	for _, script := range []string{`management list`, `management remove eu`, `management drain eu --to default`, `move a --to eu`} {
		assert.Contains(t, admin.Fail(`slipway `+script), "operator", script)
	}
	assert.Regexp(t, `(?s)default: .* pass.*eu: .* pass`,
		u.Run(`slipway doctor --config "$SLIPWAY_DEV_DIR/slipway.yaml" --kubeconfig "$1"`, u.Stack.Kubeconfig("worker")))

	u.Run(`slipway management remove eu`)
	assert.NotRegexp(t, `\beu\b`, u.Run(`slipway management list; kubectl -n slipway-system get secrets`))
	u.Run(`slipway management add eu --kubeconfig "$1" --service-account --capacity 500`, extra.Kubeconfig("admin"))
	assert.Equal(t, client.ManagementUp, u.euRecord().State)
}

func (u *user) testPlacement() {
	t := u.T
	place := func(name, rest string) string {
		u.apply(name, "pools: []\n"+rest)
		return u.Cluster(name).ManagementCluster
	}
	assert.Equal(t, "default", place("roomiest", ""))
	assert.NotContains(t, u.Run(`slipway list`), "MANAGEMENT CLUSTER")
	assert.Equal(t, eu, place("asked", "managementCluster: eu\n"))
	assert.Regexp(t, `MANAGEMENT CLUSTER.*\nasked .* eu\b.*\nroomiest .* default\b`, u.Run(`slipway list`))
	u.Run(`slipway org set "$SLIPWAY_ORG" --management-cluster eu`)
	u.file("inherited", "pools: []\n")
	assert.Contains(t, u.Run(`slipway plan -f inherited.yaml || true`), "goes to the management cluster eu")
	assert.Equal(t, eu, place("inherited", ""))
	assert.Regexp(t, `^NAME.*\nasked .*\ninherited [^\n]*$`, u.Run(`slipway list --management-cluster eu`))
	assert.Contains(t, u.Fail(`slipway list --management-cluster ue`), `there is no management cluster "ue"`)
	assert.Contains(t, u.Fail(`slipway management remove eu`), "still has clusters, such as "+u.organization+"/asked")
	assert.Contains(t, u.Fail(`slipway org set "$SLIPWAY_ORG" --management-cluster none`), "none")
	u.Run(`slipway org set "$SLIPWAY_ORG" --management-cluster ''`)

	u.file("typo", "managementCluster: ue\n")
	assert.Contains(t, u.Fail(`slipway apply -f typo.yaml`), `there is no management cluster "ue"`)
	u.file("roomiest", "pools: []\nmanagementCluster: eu\n")
	assert.Contains(t, u.Fail(`slipway apply -f roomiest.yaml`), "slipway move roomiest --to eu")

	// A kind that only the smaller one serves.
	u.Write("kind.yaml", onlyInEU)
	u.at(eu).Run(`kubectl apply -f kind.yaml && kubectl wait --for condition=Established -f kind.yaml`)
	u.Run(`cd "$SLIPWAY_DEV_DIR"/templates && rm -rf special && cp -r simulated special && cd special
		printf -- '---\napiVersion: infrastructure.cluster.x-k8s.io/v1\nkind: Special\nmetadata: {name: a}\n' >>cluster.yaml
		slipway-dev kill api; slipway-dev kill worker; slipway-dev start api worker`)
	assert.Equal(t, eu, place("special", "template: special\n"))
	assert.Contains(t, u.Fail(`slipway move special --to default`), "it does not serve Special")
	assert.Regexp(t, `slipway_management_cluster_clusters\{[^}]*"eu"[^}]*\} 3`, u.request(http.MethodGet, "/metrics", "").body)
	u.checkPromise(u.Cluster("special").Operation.ID)
}

const onlyInEU = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: specials.infrastructure.cluster.x-k8s.io}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names: {plural: specials, kind: Special}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

// testOutage has one management cluster hang, and then has it switched off.
func (u *user) testOutage() {
	t := u.T
	u.apply("here", "")
	u.apply("there", "managementCluster: eu\n")
	frozen := u.Stack.Extras()[eu].Daemon("apiserver")
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	u.Run(`temporal workflow start --task-queue slipway --type UpdateCluster --input "$1"`, fmt.Sprintf(
		`{"name": "there", "organization": %q, "template": "simulated", "pools": [{"name": "workers", "count": 2}]}`, u.organization))
	u.apply("here", "pools: [{name: workers, count: 2}]\n")
	u.Await(patience, `slipway management list | grep ^eu`, "down", "silent")
	u.Await(patience, `slipway get there | grep ^Waiting`, "the management cluster eu does not answer")
	frozen.Signal(syscall.SIGCONT)
	u.Run(`slipway watch there`)

	u.Run(`slipway-dev management stop eu && slipway management add eu --capacity 5000`)
	u.checkHealth()
	u.Await(patience, `slipway get there`, "unknown", "the management cluster eu does not answer")
	release := stacktest.JSON[client.Operation](u.User, `slipway release there --no-wait -o json`)
	assert.Regexp(t, `^a retry, because it could not be checked: the management cluster eu does not answer`, release.WaitingFor)
	u.Run(`slipway cancel "$1"`, release.ID)
	u.apply("new", "pools: []\n")
	assert.Equal(t, "default", u.Cluster("new").ManagementCluster, "one that is down takes no clusters, whatever its room")
	u.file("late", "managementCluster: eu\n")
	u.Await(patience, `slipway plan -f late.yaml 2>&1 || true`, "eu does not answer")
	assert.Contains(t, u.In("default").Fail(`slipway adopt here -n "$1" --dry-run`, u.Cluster("here").Namespace), "not every management")
	assert.Equal(t, client.HealthState("healthy"), u.Cluster("here").Health.State)
	assert.Equal(t, http.StatusOK, u.request(http.MethodGet, "/readyz", "").status)
	assert.Regexp(t, `slipway_management_cluster_up\{[^}]*"eu"[^}]*\} 0`, u.request(http.MethodGet, "/metrics", "").body)
	u.Run(`slipway-dev management start eu && slipway management add eu --capacity 500`)
	u.checkHealth()
	u.Await(patience, `slipway get there | grep ^Health`, "healthy")
	assert.Contains(t, u.Fail(`slipway watch "$1"`, release.ID), "cancel")
	u.checkPromise()
}

// testTakeover drains the home, runs Slipway against the other one alone, and then goes back.
func (u *user) testTakeover() {
	t := u.T
	u.Run(`echo "$1" | slipway secret set word`, password)
	u.rack("spare")
	u.ownCluster("own")
	u.apply("cloud", "addons: ["+withSecret+"]\n")
	before := u.machines("own") + u.machines("cloud")

	// An earlier drain has copied a secret that has since been deleted.
	u.at(eu).Run(`kubectl -n slipway-system create secret generic management.gone
		kubectl -n slipway-system annotate secret management.gone slipway.dev/copied-from=default`)
	assert.Contains(t, u.Run(`slipway management drain default --to eu`), "to eu succeeded")
	assert.NotContains(t, u.at(eu).Run(`kubectl -n slipway-system get secrets`), "management.gone")
	assert.True(t, u.euRecord().Home)
	assert.Equal(t, before, u.machines("own")+u.machines("cloud"))
	assert.NotContains(t, u.Run(`kubectl get namespaces; kubectl get secrets --all-namespaces --show-labels`), u.organization)
	assert.Contains(t, u.Fail(`slipway management remove default`), "setting kubeconfig")
	assert.Contains(t, u.Fail(`slipway move own --to default`), "uncordon")

	// Slipway is given the new home's kubeconfig, and the old one is switched off.
	extra := u.Stack.Extras()[eu]
	swap := func() {
		u.Run(`for name in api worker; do
			slipway-dev kill $name; mv "$1/$name.kubeconfig" old; mv "$2/$name.kubeconfig" "$1"; mv old "$2/$name.kubeconfig"
		done; slipway-dev start api worker`, u.Stack.Path("pki"), extra.Path("pki"))
	}
	u.Run(`slipway-dev management stop default`)
	swap()
	u.Run(`slipway management remove default`)
	u.apply("later", "addons: ["+withSecret+"]\n")
	u.Run(`slipway hosts assign sim-spare own --role workers`)
	u.checkPromise()

	u.Run(`slipway-dev management start default && slipway management add default --kubeconfig "$KUBECONFIG"
		slipway management drain eu --to default`)
	swap()
	u.Run(`slipway management uncordon eu`)
	assert.Equal(t, before, u.machines("own")+u.machines("cloud"))
	u.checkPromise()
}
