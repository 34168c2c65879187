// Package doctor checks all that an installation depends on, and says how to fix what is wrong.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/server/auth"
)

const timeout = 30 * time.Second

// A Finding is the result of one check.
type Finding struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Problem string `json:"problem,omitempty"`
	Fix     string `json:"fix,omitempty"`
}

// The outcomes of a check.
const (
	Pass    = "pass"
	Fail    = "fail"
	Skipped = "skipped"
)

// A skip is why a check does not apply.
type skip string

func (s skip) Error() string { return string(s) }

type check struct {
	name string
	// after names the check that must have passed.
	after string
	run   func(context.Context) error
	fix   string
}

// These checks say which kinds of connection the installation supports.
const directConnections, gatewayConnections = "connection: direct", "connection: gateway"

type doctor struct{ *backend.Backend }

// Run runs every check. It needs the worker's rights in the management cluster that the settings lead to. Where there are
// several, the names of each one's checks begin with its own.
func Run(ctx context.Context, b *backend.Backend) []Finding {
	d := doctor{b}
	findings := run(ctx, []check{
		{"PostgreSQL", "", b.DB.Ping, "check database.url"},
		{"Temporal", "", b.Temporal.Ping, "check temporal.address, the TLS settings, and that the namespace exists"},
		{
			"search attributes", "Temporal", b.Temporal.CheckSearchAttributes,
			"start a worker, or add ClusterName, Organization and Phase as Keyword",
		},
		{"workers", "Temporal", d.workers, "start slipway-worker with the same temporal settings"},
		{"git", "", d.git, "check the git settings"},
		{"OIDC issuer", "", d.issuer, "check oidc.issuer and oidc.ca-file"},
	})
	all, _ := b.Management.All(ctx)
	if len(all) == 0 {
		all = append(all, b.Management.Unregistered())
	}
	for _, m := range all {
		for _, finding := range d.managementCluster(ctx, m) {
			if len(all) > 1 {
				finding.Name = m.Name + ": " + finding.Name
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

func (d doctor) managementCluster(ctx context.Context, m *registry.Connection) []Finding {
	trial, tunnelled := newTrial(d.Backend, m), gatewayTrial{newTrial(d.Backend, m)}
	defer trial.remove(ctx)
	defer tunnelled.remove(ctx)
	return run(ctx, []check{
		{"management cluster", "", m.Ping, "check its kubeconfig: the setting, or the one from slipway management add"},
		{"Cluster API", "management cluster", m.Providers.CheckClusterAPI, "run slipway init; see the pods in capi-system"},
		{"own-hosts provider", "Cluster API", trial.provider, ""},
		{
			"gateway enrolment", "own-hosts provider", tunnelled.enrol,
			"check gateway.url and gateway.ca-file, and that the API has the chart's rights for the gateway",
		},
		{
			gatewayConnections, "gateway enrolment", tunnelled.connect,
			"an Ingress must pass WebSockets on, and gateway.proxy-url must lead to gateway.listen of the API's replicas",
		},
		{
			"bootstrap tokens", "own-hosts provider", trial.token,
			"own hosts need kube-apiserver's --enable-bootstrap-token-auth, and api.management-url or --hosts-url must lead to it",
		},
		{
			"tokens' rights", "bootstrap tokens", trial.rights,
			"bind that right to the nodes' own group, and not to all of system:bootstrappers",
		},
		{"enrolment", "bootstrap tokens", trial.approval, "see the pod slipway-provider"},
		{
			"client certificates", "enrolment", trial.certificate,
			"own hosts need a cluster that signs kubernetes.io/kube-apiserver-client, and trusts what it signs",
		},
		{directConnections, "client certificates", func(context.Context) error { return nil }, ""},
		{"agent", "own-hosts provider", d.agent, "check api.url and api.agents"},
	})
}

func run(ctx context.Context, checks []check) []Finding {
	var findings []Finding
	passed := map[string]bool{"": true}
	for _, c := range checks {
		err := error(skip("needs " + c.after))
		if passed[c.after] {
			bounded, cancel := context.WithTimeout(ctx, timeout)
			err = c.run(bounded)
			cancel()
		}
		finding := Finding{Name: c.name, Outcome: Pass}
		if why, skipped := errors.AsType[skip](err); skipped {
			finding.Outcome, finding.Problem = Skipped, string(why)
		} else if err != nil && passed[gatewayConnections] && (c.name == "bootstrap tokens" || c.name == "client certificates") {
			finding.Outcome = Skipped
			finding.Problem = "every cluster on own hosts needs connection: gateway here, because " + redact.Text(err.Error())
		} else if err != nil {
			finding.Outcome, finding.Problem, finding.Fix = Fail, redact.Text(err.Error()), c.fix
		}
		findings, passed[c.name] = append(findings, finding), err == nil
	}
	return findings
}

// workers goes by who has polled, which Temporal remembers for five minutes.
func (d doctor) workers(ctx context.Context) error {
	queue, err := d.Temporal.DescribeTaskQueue(ctx, d.Config.Temporal.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err == nil && len(queue.GetPollers()) == 0 {
		err = fmt.Errorf("none has polled the task queue %s", d.Config.Temporal.TaskQueue)
	}
	return err
}

func (d doctor) git(ctx context.Context) error {
	host, err := d.GitHost()
	if err != nil {
		return err
	}
	return host.Check(ctx)
}

func (d doctor) issuer(ctx context.Context) error {
	if d.Config.OIDC.Issuer == "" {
		return skip("none is set")
	}
	return auth.CheckIssuer(ctx, d.Config.OIDC)
}

func (t *trial) provider(context.Context) error {
	if _, err := t.mgmt.Kube.RESTMapper().RESTMapping(hosts.GroupVersion.WithKind("SlipwayHost").GroupKind()); err != nil {
		return skip("not installed; only own hosts need it")
	}
	return nil
}

// agent fetches from where hosts would.
func (d doctor) agent(ctx context.Context) error {
	if d.Config.API.URL == "" {
		return skip("api.url is not set, so hosts use the address that the CLI does")
	}
	var errs []error
	for arch := range enrolment.Architectures {
		request, err := http.NewRequestWithContext(ctx, http.MethodHead, strings.TrimSuffix(d.Config.API.URL, "/")+"/agent/"+arch, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
			return nil
		}
		errs = append(errs, fmt.Errorf("%s answered %s", request.URL, response.Status))
	}
	return errors.Join(errs...)
}
