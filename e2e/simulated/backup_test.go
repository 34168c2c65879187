package simulated

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/simulator/standin"
	"github.com/slipway/slipway/dev/stacktest"
)

// setLocation gives the organization the location local, in the stack's bucket.
func (u *user) setLocation() {
	u.T.Helper()
	u.Run(`slipway secret allow local-s3 && echo "$1" | slipway backup-location set -f -`, u.Stack.LocalLocation())
	if stacktest.Borrowed() != "" {
		u.Run(`for c in safe a; do
			{ slipway backup list $c || true; } | awk 'NR > 1 { print $1 }' | xargs -r -n 1 slipway backup delete $c
		done`)
	}
}

// kubeadmCluster builds one on the hosts sim-first and sim-a. It has the location local, unless rest says otherwise.
func (u *user) kubeadmCluster(name, rest string) {
	u.T.Helper()
	if !strings.Contains(rest, "backup:") {
		rest += "backup: {location: local}\n"
	}
	u.apply(name, "template: simulated-kubeadm\n"+rest, "--no-wait")
	u.enrol(name, "control-plane", "first")
	u.enrol(name, "workers", "a")
	u.Run(`timeout 180 slipway watch "$1"`, name)
}

// inside runs kubectl against a cluster's stand-in.
func (u *user) inside(cluster, args string) string {
	u.T.Helper()
	u.Write("inside", u.Stack.StandIn(u.Cluster(cluster).Namespace))
	return u.Run(`kubectl --kubeconfig inside ` + args)
}

func (u *user) backUp(cluster string) string {
	u.T.Helper()
	return stacktest.JSON[client.Operation](u.User, `slipway backup create "$1" -o json`, cluster).Backup
}

// backups returns "REASON ID" for each of the cluster a, newest first.
func (u *user) backups() []string {
	u.T.Helper()
	var all []string
	for _, b := range stacktest.JSON[client.Backups](u.User, `slipway backup list a -o json`).Items {
		all = append(all, string(b.Reason)+" "+b.ID)
	}
	return all
}

func (u *user) startDueBackups() {
	u.T.Helper()
	u.Run(`temporal workflow execute --task-queue slipway --type StartBackups`)
}

// editBackupRecord stands for the passing of time.
func (u *user) editBackupRecord(cluster, fields string) {
	u.T.Helper()
	u.Run(`psql "$1" -c "UPDATE clusters SET backups = (backups - 'startedAt') || jsonb_build_object($2) WHERE id = '$3'"`,
		u.Stack.DatabaseURL("postgres"), fields, u.Cluster(cluster).ID)
}

func TestBackupLocations(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	admin, editor := u.As(client.Admin), u.As(client.Editor)
	const set = `printf '\357\273\277---\r\n# Saved on Windows.\r\nname: own\r\nurl: "%s"\r\n%b' "$1" "$2" |
		slipway backup-location set -f -`
	const keys = `accessKeyID: slipway\r\nsecretAccessKey: {secretRef: s3}\r\n`
	good := u.Stack.S3URL("own")
	assert.Contains(t, admin.Fail(set, good, keys), "slipway secret set s3")
	admin.Run(`echo "$1" | slipway secret set s3`, password)
	for _, bad := range []struct{ url, rest, want string }{
		{good, keys, "was not saved, because Slipway could not write a trial object: SignatureDoesNotMatch"},
		{good, "accessKeyID: slipway\nsecretAccessKey: " + password, "secretAccessKey"},
		{"s3://backups?endpoint=http://" + u.FreeAddress(), keys, "connection refused"},
		{"s3://slipway:" + password + "@backups", keys, "cannot hold credentials"},
		{"file://" + u.Home, "", "only an operator can set a backup location that names a folder"},
		{good, "accessKeyID: slipway\nsecretAccessKey: {secretRef: shared/local-s3}", "names a shared secret"},
	} {
		refusal := admin.Fail(set, bad.url, bad.rest)
		assert.Contains(t, refusal, bad.want)
		assert.NotContains(t, refusal, password)
	}
	assert.Empty(t, stacktest.JSON[[]client.BackupLocation](admin, `slipway backup-location list -o json`))
	admin.Run(`echo "$1" | slipway secret set s3`, u.Stack.Token)
	assert.Regexp(t, `may not connect to .*dial.allow`, u.startAPI("--dial-allow 127.0.0.2/32").Fail(set, good, keys))
	assert.Contains(t, admin.Fail(set, good, keys+`key: {secretRef: s3}`), "the secret s3 is not an age key")
	admin.Run(set, good, keys)
	key := admin.Run(`slipway backup-location key own`)
	admin.Run(set, good, keys)
	assert.Equal(t, key, admin.Run(`slipway backup-location key own`))
	assert.Contains(t, editor.Fail(`slipway backup-location key own`), "admin")

	u.file("a", "template: simulated-kubeadm\nbackup: {location: other}\n")
	assert.Contains(t, u.Fail(`slipway plan -f a.yaml`), "backup.location")
	u.kubeadmCluster("a", "backup: {location: own}\n")
	id := (&user{editor, u.organization}).backUp("a")
	assert.Contains(t, admin.Fail(`slipway backup-location delete own`), "in use by clusters, such as a")

	// Another organization has the same bucket, the same prefix, and then a prefix that leads into the first one's.
	other := u.In(u.organization + "-2")
	other.Run(`echo "$1" | slipway secret set s3`, u.Stack.Token)
	for _, address := range []string{good, u.Stack.S3URL("own/" + u.organization)} {
		other.Run(set, address, keys)
		assert.Contains(t, other.Fail(`slipway restore a --yes --from "$1"`, id), "has no backup")
		assert.Contains(t, other.Fail(`slipway backup delete a "$1"`, id), "has no backup")
	}
	assert.NotEqual(t, key, other.Run(`slipway backup-location key own`))
	climbing := "/v1/orgs/" + u.organization + "-2/clusters/..%2F" + u.organization + "%2Fa/backups"
	assert.Equal(t, http.StatusUnprocessableEntity, u.request(http.MethodGet, climbing, "").status)

	assert.Contains(t, u.Run(`slipway delete a --yes 2>&1`), "Its backups are kept")
	admin.Run(`slipway backup delete a "$1" && slipway backup-location delete own`, id)
	u.checkPromise()
}

func TestScheduledBackups(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.setLocation()
	const leapDays = "backup: {location: local, schedule: '0 0 29 2 *', keep: 2}\n"
	const file = "template: simulated-kubeadm\n" + leapDays
	u.kubeadmCluster("a", "version: 1.33\n"+leapDays)
	u.startDueBackups()
	assert.Equal(t, []int{2, 29}, []int{int(u.Cluster("a").Backup.DueAt.Month()), u.Cluster("a").Backup.DueAt.Day()})
	assert.Empty(t, u.backups())

	// It has missed many, and gets one. That is slower than a connection may be to open, and an update passes it.
	u.inside("a", `create configmap `+standin.SlowSnapshots)
	aloneWithSchedulers(func() {
		u.editBackupRecord("a", `'dueAt', now() - interval '9 years'`)
		assert.Contains(t, u.Run(`slipway list`), "backup overdue")
		u.startDueBackups()
	})
	u.Await(patience, `slipway history a | grep BackupCluster`, "running", "schedule")
	u.startDueBackups()
	assert.Len(t, u.events(`--type backup.overdue`), 1)
	u.apply("a", file+"version: 1.33\ndescription: meanwhile\n")
	assert.Empty(t, u.backups())
	u.inside("a", `delete configmap `+standin.SlowSnapshots)
	assert.NotContains(t, u.Await(patience, `slipway history a | grep BackupCluster`, "succeeded"), "\n")
	first := u.backups()
	assert.Equal(t, []string{"scheduled " + u.Cluster("a").Backup.Latest}, first)
	assert.Equal(t, client.BackupsOK, u.Cluster("a").Backup.State)

	// Failures prune nothing, and hold an upgrade back.
	u.inside("a", `create configmap `+standin.TornSnapshots)
	assert.Contains(t, u.Fail(`slipway backup create a`), "does not match its own checksum")
	failed := u.Cluster("a").Backup
	u.file("a", file+"version: 1.34\n")
	assert.Regexp(t, `To upgrade without a backup, .*Nothing was changed`, u.Fail(`slipway apply -f a.yaml`))
	assert.Equal(t, first, u.backups())
	assert.Equal(t, client.BackupFailed, failed.State)
	assert.Contains(t, u.Run(`slipway list`), "backup failed")
	assert.Contains(t, u.Run(`slipway get a`), "its last backup failed: ")
	u.Await(patience, `curl -s "$SLIPWAY_SERVER/metrics" | grep backup-failed | grep -v ' 0$'`)

	u.inside("a", `delete configmap `+standin.TornSnapshots)
	upgrade := "before-upgrade " + u.apply("a", file+"version: 1.34\n").Backup
	assert.Equal(t, []string{upgrade, first[0]}, u.backups())
	assert.NotContains(t, u.Run(`slipway list`), "backup")
	last := u.backUp("a")
	assert.Equal(t, []string{"on-demand " + last, upgrade}, u.backups())
	u.Run(`slipway backup delete a "$1"`, last)
	assert.Equal(t, upgrade, "before-upgrade "+u.Cluster("a").Backup.Latest)

	u.apply("a", "template: simulated-kubeadm\nversion: 1.34\nbackup: {location: local}\n")
	// Another test's run of the scheduler may have cleared the old schedule already.
	u.editBackupRecord("a", `'schedule', '@daily', 'dueAt', now() - interval '1 day'`)
	u.startDueBackups()
	assert.Zero(t, u.Cluster("a").Backup.DueAt)
	assert.Equal(t, 3, strings.Count(u.Run(`slipway history a`), "BackupCluster"))
	u.checkPromise(u.failedOperations()...)
}

// failedOperations returns those of the cluster a.
func (u *user) failedOperations() []string {
	var ids []string
	for _, op := range stacktest.JSON[[]client.Operation](u.User, `slipway history a -o json`) {
		if op.State == client.Failed {
			ids = append(ids, op.ID)
		}
	}
	return ids
}

func TestWhatCannotBeBackedUp(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.setLocation()
	u.file("a", "backup: {location: local}\n")
	assert.Contains(t, u.Fail(`slipway apply -f a.yaml`), "needs a kubeadm control plane, but the template's is SimulatedControlPlane")
	u.apply("a", "pools: []\n")
	assert.Contains(t, u.Fail(`slipway backup create a`), "A managed control plane gives no access to its etcd")
	assert.Contains(t, u.Fail(`slipway restore a --from latest --yes`), `"Restore by hand" in docs/cluster-backups.md`)
	u.standIn("theirs")
	u.Run(`slipway import theirs --kubeconfig theirs`)
	assert.Contains(t, u.Fail(`slipway backup create theirs`), "it was imported")
	assert.Contains(t, u.Fail(`slipway backup list nobody`), "has no cluster")
}
