package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/platform/telemetry"
	"github.com/slipway/slipway/internal/server/api"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/workflows"
)

// unconnected returns a backend that is enough to register routes and metrics with.
func unconnected(t *testing.T) *backend.Backend {
	t.Helper()
	registry, err := telemetry.New(t.Context(), config.Tracing{}, "test")
	require.NoError(t, err)
	return &backend.Backend{Config: config.Config{API: config.API{Rate: 1, Burst: 1}}, Telemetry: registry, DB: &postgres.DB{}}
}

func openAPI(t *testing.T) string {
	t.Helper()
	server, err := api.New(unconnected(t))
	require.NoError(t, err)
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/openapi.json", nil))
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, answer.Body.Bytes(), "", " "))
	return indented.String()
}

var ownMetric = regexp.MustCompile(`fqName: "(slipway_\w+)".*variableLabels: \{(.*)\}\}`)

func metrics(t *testing.T) string {
	t.Helper()
	server, worker := unconnected(t), unconnected(t)
	_, err := api.New(server)
	require.NoError(t, err)
	(&backend.Probes{Backend: worker}).RegisterWorker(http.NewServeMux())
	var lines []string
	for program, b := range map[string]*backend.Backend{"api": server, "worker": worker} {
		descriptions := make(chan *prometheus.Desc, 1000)
		b.Telemetry.Registry.Describe(descriptions)
		close(descriptions)
		for description := range descriptions {
			if match := ownMetric.FindStringSubmatch(description.String()); match != nil {
				for label := range strings.SplitSeq(match[2], ",") {
					lines = append(lines, strings.TrimSpace(program+" "+match[1]+" "+label))
				}
			}
		}
	}
	return list(lines)
}

func settings(*testing.T) string {
	var lines []string
	for _, s := range config.Settings() {
		lines = append(lines, fmt.Sprintf("%s %s %s default %q", s.Key, s.Variable(), s.Type, s.Default))
	}
	return list(lines)
}

var (
	// flagLine matches a flag in the help of cobra or of Go's flag package: its short form, its name and its type.
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--?[\w-]+)( \w+)?(?:  |$)`)
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
	usageLine   = regexp.MustCompile(`(?m)^Usage:\n  (.*?)(?: \[flags\])?$`)
)

// commandsAndFlags reads the help of the built binaries.
func commandsAndFlags(t *testing.T) string {
	t.Helper()
	require.NoError(t, stacktest.Build(t.Context()))
	var lines []string
	for commands := []string{"slipway", "slipway-worker", "slipway-provider", "slipway-agent"}; len(commands) > 0; commands = commands[1:] {
		command, words := commands[0], strings.Fields(commands[0])
		output, err := exec.CommandContext(t.Context(), filepath.Join(stacktest.Source(), "bin", words[0]),
			append(words[1:], "--help")...).CombinedOutput()
		require.NoError(t, err, string(output))
		help, _, _ := strings.Cut(string(output), "Global Flags:")
		if usage := usageLine.FindStringSubmatch(help); usage != nil {
			// An argument that has become optional can still be given.
			lines = append(lines, usage[1], strings.NewReplacer("[", "", "]", "").Replace(usage[1]))
		}
		for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
			if lines = append(lines, command+" "+flag[2]+flag[3]); flag[1] != "" {
				lines = append(lines, command+" "+flag[1]+" is "+flag[2])
			}
		}
		for _, below := range commandLine.FindAllStringSubmatch(help, -1) {
			if below[1] != words[0] {
				commands = append(commands, command+" "+below[1])
			}
		}
	}
	return list(lines)
}

type workflowNames []string

func (n *workflowNames) RegisterWorkflow(workflow any) {
	name := runtime.FuncForPC(reflect.ValueOf(workflow).Pointer()).Name()
	*n = append(*n, "workflow "+name[strings.LastIndex(name, ".")+1:])
}

// workflowContract leaves out the cluster file, which is in the OpenAPI document.
func workflowContract(*testing.T) string {
	lines := workflowNames{
		"query " + operation.StatusQuery, "signal " + operation.InstallSignal, "signal " + operation.InstallSlotSignal,
		"attribute " + temporalclient.ClusterName.GetName(),
		"attribute " + temporalclient.Organization.GetName(), "attribute " + temporalclient.Phase.GetName(),
	}
	workflows.Register(&lines)
	for _, kind := range operation.Kinds() {
		if kind.Input != reflect.TypeFor[cluster.Spec]() {
			lines = append(lines, jsonFields(kind.Name+" takes ", kind.Input)...)
		}
	}
	lines = append(lines, jsonFields("an operation returns ", reflect.TypeFor[contract.Result]())...)
	lines = append(lines, jsonFields("the status query returns ", reflect.TypeFor[contract.Progress]())...)
	return list(lines)
}

func jsonFields(prefix string, t reflect.Type) []string {
	var lines []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			if lines = append(lines, prefix+name+" "+field.Type.Kind().String()); field.Type.Kind() == reflect.Struct {
				lines = append(lines, jsonFields(prefix+name+".", field.Type)...)
			}
		}
	}
	return lines
}
