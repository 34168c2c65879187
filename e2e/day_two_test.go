//go:build long

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/audit"
	"github.com/slipway/slipway/dev/mirror"
)

// These are the changes that TestLongHighAvailability makes to its cluster. Each is an edit of its file.

// growAfterAPause ends the life of kubeadm's join tokens during the pause, as time would.
func (u *user) growAfterAPause() {
	u.Run(`slipway pause ha`)
	u.in("ha").Await(patience, `kubectl -n kube-system delete secrets --field-selector type=bootstrap.kubernetes.io/token`)
	u.Run(`slipway resume ha`)

	u.edit("ha", "    count: 1", "    count: 2")
	assert.Regexp(u.T, `(?s)Scale the pool workers from 1 to 2\s+needs hosts for workers: 1 more`, u.Run(`slipway plan -f ha.yaml`))
	u.Run(`slipway apply -f ha.yaml --no-wait`)
	u.Await(patience, `slipway get ha`, "UPDATING", "workers: 1 of 2 hosts")
	u.join("ha", "workers", "ha-jump")
	u.Run(`slipway watch ha`)
	assert.Equal(u.T, 5, u.Cluster("ha").Health.Nodes)
}

// web is a Deployment with a budget that keeps one of its replicas up.
const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 3
      containers:
        - name: main
          image: ` + mirror.ShellImage + `
          command: [sh, -c, "echo hello >/tmp/index.html && httpd -f -p 8080 -h /tmp"]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 30}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {minAvailable: 1, selector: {matchLabels: {app: %[1]s}}}
---
`

func (u *user) upgrade(addresses []string) {
	ha := u.in("ha")
	u.Write("web.yaml", fmt.Sprintf(web, "pair", 2)+fmt.Sprintf(web, "single", 1))
	ha.Await(patience, `kubectl apply -f web.yaml`)
	ha.Run(
		`kubectl create service nodeport pair --tcp 8080 --node-port 30080 &&
			kubectl wait --for=jsonpath={.status.disruptionsAllowed}=1 pdb/pair --timeout=5m &&
		kubectl rollout status deployment single`)
	single := ha.Run(`kubectl get pods -l app=single -o name`)

	u.edit("ha", "version: 1.33", "version: 1.34")
	plan := u.Run(`slipway plan -f ha.yaml`)
	assert.Regexp(u.T,
		`(?s)control plane from v1.33.4 to v1.34.3.*on ha-1.*pool workers from v1.33.4 to v1.34.3.*budget default/single allows `+
			`no disruption`, plan)
	assert.NotContains(u.T, plan, "needs hosts", "no spare is needed")

	stopProbing := u.probe(addresses, "30080")
	u.Run(`slipway apply -f ha.yaml --no-wait`)
	u.Await(2*patience, `slipway get ha`, "control-plane: 1 of 3 machines replaced")
	u.restartWorker()
	u.Await(3*patience, `slipway get ha`, "Wait for the machines of workers", "disruption budget single")
	assert.Equal(u.T, single, ha.Await(patience, `kubectl get pods -l app=single -o name`), "the budget is not bypassed")
	ha.Await(patience, `kubectl delete --ignore-not-found pdb/single deployment/single`)
	u.Run(`slipway watch ha`)
	probes, misses := stopProbing()
	assert.Zero(u.T, misses, "of %d requests to the Service", probes)
	assert.Greater(u.T, probes, 100)
	assert.Equal(u.T, "5 v1.34.3",
		ha.Run(`kubectl get nodes -o jsonpath='{range .items[*]}{.status.nodeInfo.kubeletVersion}{"\n"}{end}' | uniq -c | xargs`))
}

// probe asks a node port twice a second, as a load balancer in front of all the hosts would.
func (u *user) probe(addresses []string, port string) (stop func() (probes, misses int)) {
	answered := func() bool {
		ctx, cancel := context.WithTimeout(u.T.Context(), 15*time.Second)
		defer cancel()
		var ok atomic.Bool
		var asking sync.WaitGroup
		for _, address := range addresses {
			asking.Go(func() {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+":"+port, nil)
				if response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request); err == nil {
					ok.Store(response.Body.Close() == nil)
					cancel()
				}
			})
		}
		asking.Wait()
		return ok.Load()
	}
	require.Eventually(u.T, answered, patience, time.Second)
	var probes, misses int
	var probing sync.WaitGroup
	ctx, cancel := context.WithCancel(u.T.Context())
	probing.Go(func() {
		for ticks := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if probes++; !answered() {
				misses++
			}
		}
	})
	return func() (int, int) {
		cancel()
		probing.Wait()
		return probes, misses
	}
}

// shrinkAndRepair frees a host, which is then the spare for the other. That one dies with both
// replicas on it, so that their budget would never let it be drained.
func (u *user) shrinkAndRepair() (dead string) {
	u.edit("ha", "    count: 2", "    count: 1")
	u.Run(`slipway apply -f ha.yaml`)
	dead, spare := "ha-worker", "ha-jump"
	if u.host("ha", dead).Phase != "InUse" {
		dead, spare = spare, dead
	}
	u.awaitPhase("ha", spare, "Available")
	u.checkWiped(spare)

	machine := u.host("ha", dead).Machine
	u.Run(`slipway-dev host stop "$1"`, dead)
	u.Await(patience, `slipway describe ha | head -n 1`, "Blocked by: Host/"+dead+": not heard from since")
	u.Await(patience, `slipway get ha`, "degraded", "not Ready: "+dead)
	u.Run(`slipway support-bundle ha -f bundle.tar.gz && tar xf bundle.tar.gz`)
	assert.Regexp(u.T, `(?s)agents/ha-1.log.*conditions.yaml.*controllers/capi.log.*events.yaml.*operations/create-ha-\w+.history.json`,
		u.Run(`tar tf bundle.tar.gz`))
	assert.NoFileExists(u.T, u.Home+"/ha/missing.txt")
	assert.Contains(u.T, u.Run(`cat ha/agents/ha-1.log`), "joined ha")
	assert.Empty(u.T, audit.Scan([]byte(u.Run(`tar xOf bundle.tar.gz`))))

	u.edit("ha", "afterSeconds: 600", "afterSeconds: 30")
	assert.NotContains(u.T, u.Run(`slipway plan -f ha.yaml`), "replaces")
	u.Run(`slipway apply -f ha.yaml`)
	u.awaitPhase("ha", spare, "InUse")
	u.in("ha").Await(patience, nodeStates+`; echo .`, "ha-3=True "+spare+"=True .")
	assert.NotEqual(u.T, machine, u.host("ha", spare).Machine)
	assert.Equal(u.T, client.Succeeded, u.Cluster("ha").Operation.State)
	return dead
}

func (u *user) correctDrift() {
	u.Run(`kubectl -n "$1" delete machinehealthcheck ha-workers`, u.Cluster("ha").Namespace)
	u.Await(patience, `slipway get ha`, "MachineHealthCheck/ha-workers is missing")
	u.Run(`slipway apply -f ha.yaml && kubectl -n "$1" get machinehealthcheck ha-workers`, u.Cluster("ha").Namespace)
	assert.Equal(u.T, "ha: no changes", u.Run(`slipway apply -f ha.yaml`))
}
