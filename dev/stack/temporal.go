package stack

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"text/template"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
)

// StartTemporal starts Temporal with its UI.
func (s *Stack) StartTemporal(ctx context.Context) error {
	if err := s.Install(ctx, programs.Temporal); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(s.Path("temporal"), 0o700), s.link("temporal", "temporal")); err != nil {
		return err
	}
	if s.TemporalOnPostgres && !exists(s.Path(temporalServerFile)) {
		if err := s.setUpTemporalServer(ctx); err != nil {
			return err
		}
	}
	return s.Start(ctx, "temporal")
}

func (s *Stack) temporal() component {
	if s.TemporalOnPostgres {
		return s.temporalServer()
	}
	return component{
		command: []string{
			s.Program("temporal", "temporal"), "server", "start-dev", "--ip=127.0.0.1", "--db-filename", s.Path("temporal", "temporal.db"),
			"--port", strconv.Itoa(s.Port("temporal")), "--ui-port", strconv.Itoa(s.Port("temporal-ui")), "--log-level=error",
			"--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=NORMAL",
			"--dynamic-config-value=frontend.enableServerVersionCheck=false",
		},
		ready: answers(s.UI() + "/api/v1/namespaces/default"), env: []string{lazyGC},
	}
}

const temporalServerFile = "temporal/server.yaml"

// temporalServerSettings has all four services in one process.
var temporalServerSettings = template.Must(template.New("").Parse(`log: {stdout: true, level: error}
persistence:
  {defaultStore: temporal, visibilityStore: visibility, numHistoryShards: 4, datastores: {
  {{- range .Databases}}
    {{.}}: {sql: {
      pluginName: postgres12, databaseName: {{.}}, connectProtocol: tcp, connectAddr: "{{$.Address "postgres"}}",
      user: slipway, password: "{{$.Token}}", maxConns: 10, maxIdleConns: 10}},
  {{- end}}
  }}
global: {membership: {broadcastAddress: 127.0.0.1}}
services:
  frontend: {rpc: {bindOnLocalHost: true, grpcPort: {{.Port "temporal"}}, membershipPort: {{.Port "temporal-frontend-ring"}} }}
  {{- range .Services}}
  {{.}}:
    rpc: {bindOnLocalHost: true, grpcPort: {{print "temporal-" . | $.Port}}, membershipPort: {{print "temporal-" . "-ring" | $.Port}} }
  {{- end}}
clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: stack
  currentClusterName: stack
  clusterInformation: {stack: {enabled: true, initialFailoverVersion: 1, rpcAddress: "{{.Address "temporal"}}"}}
dynamicConfigClient: {filepath: "{{.Path "temporal" "dynamic.yaml"}}", pollInterval: 1h}
`))

func (s *Stack) setUpTemporalServer(ctx context.Context) error {
	cache, err := programs.UserCache(s.Progress)
	if err != nil {
		return err
	}
	if s.Paths["temporal-server"], err = cache.Build(ctx, s.Source, programs.TemporalServer); err != nil {
		return err
	}
	databases := []string{"temporal", "visibility"}
	for _, name := range databases {
		for _, command := range [][]string{
			{"create-database"}, {"setup-schema", "--version=0.0"}, {"update-schema", "--schema-name=postgresql/v12/" + name},
		} {
			tool := exec.CommandContext(ctx, s.Program("temporal-server", "temporal-sql-tool"), append([]string{
				"--plugin=postgres12", "--endpoint=127.0.0.1", "--port", strconv.Itoa(s.Port("postgres")),
				"--user=slipway", "--database", name,
			}, command...)...)
			tool.Env = []string{"SQL_PASSWORD=" + s.Token}
			if _, err := process.Output(tool); err != nil {
				return err
			}
		}
	}
	var settings strings.Builder
	err = temporalServerSettings.Execute(&settings, struct {
		*Stack

		Databases, Services []string
	}{s, databases, []string{"history", "matching", "worker"}})
	return errors.Join(err, s.write("temporal/dynamic.yaml", "frontend.enableServerVersionCheck: [{value: false}]"),
		s.write(temporalServerFile, settings.String()))
}

// temporalServer is ready once it has the namespace, which the check registers.
func (s *Stack) temporalServer() component {
	address := s.Address("temporal")
	return component{
		command: []string{
			s.Program("temporal-server", "temporal-server"), "--config-file", s.Path(temporalServerFile), "--allow-no-auth", "start",
		},
		env: []string{lazyGC},
		ready: func(ctx context.Context) error {
			temporal, err := client.DialContext(ctx, client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				return err
			}
			defer temporal.Close()
			_, _ = temporal.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
				Namespace: "default", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
			})
			_, err = temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{})
			return err
		},
	}
}
