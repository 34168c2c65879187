package simulated

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stacktest"
)

const cloudCluster = `
resource "slipway_cluster" "a" {
  name      = "a"
  template  = "simulated"
  labels    = {}
  variables = { SIZE = "small" }
  %s
}
data "slipway_cluster" "a" { name = slipway_cluster.a.name }
output "a" { value = "${slipway_cluster.a.status} ${slipway_cluster.a.health} ${slipway_cluster.a.ready_nodes} ` +
	`${data.slipway_cluster.a.resolved_version}" }
data "slipway_pool_join_command" "rack" { labels = { rack = "7" } }
output "rack" { value = nonsensitive(data.slipway_pool_join_command.rack.command) }
output "api" { value = "${slipway_cluster.a.endpoint} ${slipway_cluster.a.ca_certificate}" }
`

func (u *user) installTerraform() {
	_, err := stacktest.Make(u.T.Context(), "terraform")
	require.NoError(u.T, err)
	u.Run(`mkdir -p tools "$1" && ln -s "$2" tools && cp "$3"/bin/terraform-provider-slipway "$1"`,
		".terraform.d/plugins/slipway.dev/slipway/slipway/0.1.0/linux_"+runtime.GOARCH,
		stacktest.Program(u.T, programs.OpenTofu), stacktest.Source())
	u.User = u.With("PATH="+u.Home+"/tools:"+u.Getenv("PATH"), "TF_CLI_ARGS=-no-color")
}

func TestTerraform(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.installTerraform()
	u.Run(`cp "$1"/examples/terraform/main.tf .`, stacktest.Source())
	const apply, unchanged = `tofu apply -auto-approve`, `tofu plan -detailed-exitcode`
	want := func(arguments string) { u.Write("a.tf", fmt.Sprintf(cloudCluster, arguments)) }
	count := func(kind string) int { return strings.Count(u.Run(`slipway history a`), kind+" ") }

	want("control_plane = { count = 2 }")
	assert.Contains(t, u.Fail(`tofu init && tofu plan`), "controlPlane.count")

	// One apply is killed, and the next interrupted, while the create waits to be told.
	want(`install = "manual"`)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		cmd := u.Command(t.Context(), `exec `+apply+` -target slipway_cluster.a >apply.log 2>&1`)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		require.NoError(t, cmd.Start())
		u.Await(patience, `slipway get a && cat apply.log`, "BOOTSTRAPPED", "Still creating")
		require.NoError(t, syscall.Kill(-cmd.Process.Pid, signal))
		assert.Error(t, cmd.Wait())
		u.Run(`rm apply.log`)
	}
	assert.Contains(t, u.Run(`tofu plan`), "slipway_cluster.a will be updated in-place")
	u.Run(`slipway install a --no-wait && ` + apply)
	assert.Equal(t, 1, count("CreateCluster"))
	assert.Equal(t, "RUNNING healthy 2 v1.34.3", u.Run(`tofu output -raw a`))
	assert.Regexp(t, `^https://\S+ -----BEGIN CERTIFICATE`, u.Run(`tofu output -raw api`))
	assert.Equal(t, u.Run(`slipway join-command edge-1 --role workers`), u.Run(`tofu output -raw join_workers`))
	assert.Equal(t, u.Run(`slipway join-command --pool -l rack=7`), u.Run(`tofu output -raw rack`))
	assert.Contains(t, u.Run(apply), "0 added, 0 changed, 0 destroyed")

	const scaled = `pools = [{ name = "workers", count = 2 }]` + "\n"
	want(scaled + `network = { dns_domain = "cluster.local" }`)
	assert.Contains(t, u.Run(apply), "0 added, 1 changed, 0 destroyed")
	assert.Equal(t, 3, u.Cluster("a").Health.Nodes)
	u.Run(`slipway get a --spec | sed 's/count: 2/count: 1/' | slipway apply -f -`)
	assert.Regexp(t, `count += 1 -> 2`, u.Run(apply))

	u.Run(`tofu state rm slipway_cluster.a`)
	assert.Regexp(t, `import\s+it\s+as\s+terraform/a`, u.Fail(apply))
	u.Run(`sed -i '/^  labels/d' a.tf && tofu import slipway_cluster.a a && ` + unchanged)

	id := u.Cluster("a").ID
	want(`network = { dns_domain = "no good" }`)
	assert.Contains(t, u.Fail(apply), "network.dnsDomain", "a replacement is judged before anything is destroyed")
	assert.Equal(t, id, u.Cluster("a").ID)
	want(scaled + `network = { dns_domain = "other.test" }`)
	assert.Regexp(t, `dns_domain += "cluster.local" -> "other.test" # forces replacement`, u.Run(apply))
	assert.NotEqual(t, id, u.Cluster("a").ID)

	want(`network = { dns_domain = "other.test" }
		pools = [{ name = "workers", variables = { FAULT = "no capacity" } }]
		timeouts = { update = "2s" }`)
	assert.Regexp(t, `after 2s, the operation update-a-\w+ is still\s+waiting`, u.Fail(apply))
	assert.Contains(t, u.Run(`slipway delete edge-1 --yes && tofu plan -target slipway_cluster.edge`), "1 to add")
	u.Run(`tofu destroy -auto-approve`)
	assert.Empty(t, stacktest.JSON[[]client.Cluster](u.User, `slipway list -o json`))
	u.checkPromise()
	u.backUpByTerraform()
	u.runAFleetByTerraform()
}

const backedUpCluster = `
resource "slipway_backup_location" "l" {
  name              = %q
  url               = %q
  access_key_id     = "slipway"
  secret_access_key = { secret_ref = "s3" }
}
resource "slipway_cluster" "b" {
  name     = "b"
  template = "simulated-kubeadm"
  wait     = false

  connection_type = "gateway"

  backup   = { location = slipway_backup_location.l.name, keep = 2 }
}
`

func (u *user) backUpByTerraform() {
	t, address := u.T, u.Stack.S3URL(u.organization)
	const apply, location = `tofu apply -auto-approve`, `slipway backup-location get first -o json`
	want := func(name, url string) { u.Write("a.tf", fmt.Sprintf(backedUpCluster, name, url)) }
	u.Run(`echo "$1" | slipway secret set s3 && sed -i '/^resource/,$d' main.tf`, u.Stack.Token)
	want("first", strings.Replace(address, "backups", "no-bucket", 1))
	assert.Regexp(t, `could\s+not\s+write\s+a\s+trial\s+object`, u.Fail(apply+` -target slipway_backup_location.l`))
	want("first", address)
	assert.Contains(t, u.Run(apply), "2 added")
	assert.True(t, u.Cluster("b").Gateway)
	assert.Equal(t, client.BackupSettings{Location: "first", Keep: 2}, u.Cluster("b").Spec.Backup)

	u.Run(location + ` | sed 's/?/-other?/' | slipway backup-location set -f -`)
	u.Run(`tofu state rm slipway_backup_location.l`)
	assert.Regexp(t, `import\s+it\s+as\s+terraform/first`, u.Fail(apply))
	u.Run(`tofu import slipway_backup_location.l first`)
	assert.Contains(t, u.Run(apply+` -target slipway_backup_location.l`), "0 added, 1 changed, 0 destroyed")
	assert.NotContains(t, u.Run(location), "-other")
	u.Run(`tofu plan -detailed-exitcode -target slipway_backup_location.l`)
	want("second", address)
	assert.Contains(t, u.Run(`tofu plan -target slipway_backup_location.l`), "must be replaced")
	want("first", address)
	u.Run(`tofu destroy -auto-approve`)
	assert.Contains(t, u.Fail(location), "no backup location")
}

const fleetResources = `
resource "slipway_freeze" "f" {
  name  = "later"
  from  = "2098-01-01"
  until = "2099-01-01"
}
resource "slipway_webhook" "w" {
  name   = "hook"
  url    = "http://127.0.0.1:1"
  secret = { secret_ref = "key" }
  events = ["rollout.halted"]
}
resource "slipway_cluster" "c" {
  name        = "c"
  template    = "simulated"
  pools       = []
  maintenance = { window = "00:00-24:00", time_zone = "Europe/Berlin" }
  %s
}
`

func (u *user) runAFleetByTerraform() {
	const apply = `tofu apply -auto-approve`
	u.Write("a.tf", fmt.Sprintf(fleetResources, ""))
	u.Run(`echo "whsec_$(head -c 32 /dev/urandom | base64)" | slipway secret set key && ` + apply + ` && tofu plan -detailed-exitcode`)
	assert.Regexp(u.T, `(?s)rollout.halted.*later`, u.Run(`slipway webhook list && slipway freeze list`))
	u.Run(`slipway rollout start named --all --patch '{displayName: Named}'`)
	assert.Regexp(u.T, `the\s+rollout\s+named\s+has\s+changed\s+displayName`, u.Fail(apply))
	u.Write("a.tf", fmt.Sprintf(fleetResources, "revert_rollouts = true"))
	u.Run(apply)
	assert.Empty(u.T, u.Cluster("c").DisplayName)
	assert.Contains(u.T, u.Run(`tofu destroy -auto-approve`), "3 destroyed")
}

const movedByTerraform = `
terraform {
  required_providers { slipway = { source = "slipway.dev/slipway/slipway" } }
}
resource "slipway_management_cluster" "eu" {
  name       = "eu"
  kubeconfig = file(%q)
  capacity   = 500
}
resource "slipway_cluster" "a" {
  name               = "a"
  template           = "simulated"
  management_cluster = %s
}`

func (u *user) testMoveByTerraform() {
	u.installTerraform()
	apply := func(in string) string {
		u.Write("main.tf", fmt.Sprintf(movedByTerraform, u.Stack.Extras()[eu].Kubeconfig("admin"), in))
		return u.Run(`tofu init && tofu apply -auto-approve && tofu plan -detailed-exitcode`)
	}
	u.Run(`slipway management remove eu`)
	assert.NotContains(u.T, apply(`"default"`), "client-key-data")
	before := u.machines("a")
	u.Run(`slipway management add eu --capacity 7`)
	assert.Contains(u.T, apply("slipway_management_cluster.eu.name"), "0 added, 2 changed, 0 destroyed")
	u.checkIn("a", eu)
	assert.Equal(u.T, before, u.machines("a"))
	assert.Equal(u.T, 500, u.euRecord().Capacity)
	u.Run(`tofu destroy -auto-approve && ! slipway management get eu
		slipway-dev management add eu && slipway management add eu --capacity 500`)
}
