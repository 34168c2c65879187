package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// BenchmarkWaiting parks 10,000 creates on hosts that never come. Each run is a minute of that, which has one sweep in it.
func BenchmarkWaiting(b *testing.B) {
	const count = 10000
	var memory, cpu []float64
	var another float64
	onStack(b, false, func(u *stacktest.User) {
		profiled(u.Stack, "asking", func() {
			createAll(u, 0, count, 16, "hosts")
			u.Await(patience, `psql -At '`+u.Stack.DatabaseURL("postgres")+`' -c 'SELECT count(hosts_wanted) FROM operations'`,
				fmt.Sprint(count))
		})
		both := func() float64 {
			worker, _ := usage(u.Stack, "worker")
			temporal, _ := usage(u.Stack, "temporal")
			return worker + temporal
		}
		// Temporal's timers for the activities that have ended are still to come.
		<-time.After(time.Minute)
		for range *runs {
			before := both()
			took := profiled(u.Stack, "waiting", func() { <-time.After(time.Minute) })
			_, megabytes := usage(u.Stack, "worker")
			memory, cpu = append(memory, megabytes), append(cpu, 100*(both()-before)/took)
		}
		another = seconds(func() { u.Run(`echo '{name: another, template: simulated}' | slipway create -f -`) })
	})
	report(b, "waiting_rss_mb", slices.Max(memory), 600, "%.0f MB; a new create took %.0f s", memory, another)
	report(b, "waiting_cpu_percent", median(cpu), 25, "%.1f %% of one core", cpu)
}

// BenchmarkHistory has a create with every kind of wait: for hosts that come one by one, for install, and for an install slot.
func BenchmarkHistory(b *testing.B) {
	const hosts = 30
	onStack(b, false, func(u *stacktest.User) {
		u.Write("a.yaml",
			fmt.Sprintf(
				`{name: a, template: simulated-hosts, install: manual, controlPlane: {endpoint: "127.0.0.1:1"}, `+
					`pools: [{name: workers, count: %d}],
  addons: [{name: cni, beforeNodes: true, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: cni}}"}]}`, hosts))
		op := stacktest.JSON[client.Operation](u, `slipway create -f a.yaml --no-wait -o json`)
		for i := range hosts + 1 {
			role := "workers"
			if u.Await(patience, `slipway get a`, "control-plane: 0 of 1"); i == hosts {
				role = "control-plane"
			}
			joinConfig := u.Run(
				`curl -fsS -H "Authorization: Bearer $SLIPWAY_TOKEN" `+
					`"$SLIPWAY_SERVER/v1/orgs/default/clusters/a/bootstrap-kubeconfig?role=$1"`, role)
			require.NoError(b, simulator.Enrol(b.Context(), []byte(joinConfig), fmt.Sprint(simulator.HostPrefix, i)))
			u.Await(patience, fmt.Sprintf(`slipway hosts a | grep '^sim-%d .* Available'`, i))
		}
		installation := backendtest.Open(u)
		for i := range installation.Config.Worker.Installs {
			u.Run(`echo "{name: $1, template: simulated, variables: {FAULT: slow}}" | slipway create -f - --no-wait`, fmt.Sprint("c", i))
		}
		u.Await(patience, fmt.Sprint(`slipway get c`, installation.Config.Worker.Installs-1), ": slow")
		u.Run(`slipway install a --no-wait`)
		u.Await(patience, `slipway get a`, "joined the queue")
		u.Run(`slipway watch a`)
		history, err := temporalclient.History(b.Context(), installation.Temporal, op.WorkflowID, "")
		require.NoError(b, err)
		report(b, "history_events", float64(len(history.GetEvents())), 200,
			"one run, with no children, that waited for %d hosts, for install and for an install slot", hosts+1)
	})
}

// BenchmarkResume kills the one of two workers that has the wait for machines.
func BenchmarkResume(b *testing.B) {
	var took []float64
	onStack(b, false, func(u *stacktest.User) {
		temporal := backendtest.Open(u).Temporal
		op := stacktest.JSON[client.Operation](u,
			`echo '{name: a, template: simulated, variables: {FAULT: slow}}' | slipway create -f - --no-wait -o json`)
		// holder returns the worker that is running the wait, if one is.
		holder := func() string {
			description, _ := temporal.WorkflowService().DescribeWorkflowExecution(b.Context(),
				&workflowservice.DescribeWorkflowExecutionRequest{
					Namespace: "default", Execution: &commonpb.WorkflowExecution{WorkflowId: op.WorkflowID},
				})
			for _, name := range []string{"worker", "worker-2"} {
				pid, running := u.Stack.Daemon(name).PID()
				for _, pending := range description.GetPendingActivities() {
					if running && pending.GetState() == enumspb.PENDING_ACTIVITY_STATE_STARTED &&
						strings.HasPrefix(pending.GetLastWorkerIdentity(), fmt.Sprint(pid, "@")) {
						return name
					}
				}
			}
			return ""
		}
		u.Await(patience, `slipway get a`, "slow")
		for range *runs {
			u.Run(`slipway-dev start worker worker-2`)
			took = append(took, seconds(func() {
				require.NoError(b, u.Stack.Kill(holder()))
				until(u, "the other worker", func() bool { return holder() != "" })
			}))
		}
	})
	report(b, "resume_seconds", slices.Max(took), 20, "%.1f s", took)
}
