package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/platform/config"
)

func TestCompose(t *testing.T) {
	compose := stacktest.Program(t, programs.Compose)
	require.NoError(t, stacktest.Build(t.Context()))
	given := []string{
		"POSTGRES_PASSWORD=a", "GITEA_PASSWORD=b", "SLIPWAY_API_OPERATOR_TOKEN=" + strings.Repeat("c", 20), "MANAGEMENT_KUBECONFIG=config",
	}
	resolve := func(variables []string) (string, error) {
		cmd := exec.CommandContext(t.Context(), compose, "--env-file", os.DevNull,
			"--file", "../docker-compose.yml", "config", "--format", "json")
		cmd.Env = variables
		return process.Output(cmd)
	}
	for i, variable := range given {
		_, err := resolve(slices.Delete(slices.Clone(given), i, i+1))
		assert.ErrorContains(t, err, strings.Split(variable, "=")[0], "it has no default")
	}

	text, err := resolve(given)
	require.NoError(t, err)
	var file struct {
		Services map[string]struct {
			Image       string
			Command     []string
			Environment map[string]string
			Healthcheck struct{ Test []string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &file))
	for name, service := range file.Services {
		assert.Regexp(t, `^slipway-`+name+`:dev$|:\d+\.\d+`, service.Image)
		assert.Equal(t, name == "gitea-setup", len(service.Healthcheck.Test) == 0, name)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	for _, name := range []string{"api", "worker"} {
		t.Run(name, func(t *testing.T) {
			service := file.Services[name]
			help, err := process.Output(exec.CommandContext(t.Context(),
				"../bin/"+service.Command[0], append(service.Command[1:], "--help")...))
			require.NoError(t, err)
			for variable, value := range service.Environment {
				// Only doctor reads the API's addresses in the worker's container.
				if flag, ours := strings.CutPrefix(variable, "SLIPWAY_"); ours && (name == "api" || !strings.HasPrefix(flag, "API_")) {
					assert.Contains(t, help, "--"+strings.ToLower(strings.ReplaceAll(flag, "_", "-"))+" ")
				}
				t.Setenv(variable, strings.Replace(value, "/settings/git.yaml", os.DevNull, 1))
			}
			settings := load(t)
			_, port, _ := strings.Cut(map[string]string{"api": settings.API.Listen, "worker": settings.Worker.Listen}[name], ":")
			assert.Contains(t, service.Healthcheck.Test, "http://127.0.0.1:"+port+"/readyz")
		})
	}
}

func load(t *testing.T) config.Config {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, "")
	settings, err := config.Load(flags)
	require.NoError(t, err)
	return settings
}

// e2e installs the chart. These are the values that it cannot use there.
func TestChart(t *testing.T) {
	helm := stacktest.Program(t, programs.Helm)
	render := func(values string) (string, error) {
		return process.Output(exec.CommandContext(t.Context(), helm, "template",
			"slipway", "chart", "--set", "image=slipway:1,existingSecret=s,"+values))
	}
	_, err := render("worker.replicas=2")
	assert.ErrorContains(t, err, "several workers need a git host")
	_, err = render("image=")
	assert.ErrorContains(t, err, "image is required")

	text, err := render("monitoring.enabled=true,ingress.host=slipway.example,api.tlsSecret=tls,config.gateway.url=https://slipway.example")
	require.NoError(t, err)
	objects, err := manifest.Parse(text)
	require.NoError(t, err)
	var names []string
	for _, o := range objects {
		names = append(names, manifest.Name(o))
	}
	assert.Subset(t, names, []string{
		"PersistentVolumeClaim/slipway-git", "Ingress/slipway-api",
		"PrometheusRule/slipway", "PodMonitor/slipway-worker", "NetworkPolicy/slipway-api", "Service/slipway-gateway",
	})
	assert.Regexp(t, `(?s)--api-cert-file=/etc/tls/tls.crt.*scheme: HTTPS.*type: Recreate.*claimName: slipway-git`, text)
	assert.Contains(t, text, `"alert":"SlipwayWorkersDown"`)
}
