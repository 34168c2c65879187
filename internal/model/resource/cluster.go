// Package resource holds what the REST API sends and takes. The Go client gives the same types
// their public names, so a field can be added here but never changed or removed.
package resource

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// A Page is part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty" doc:"Pass as cursor to get the next page. Empty on the last."`
}

// A Cluster is a cluster's record.
type Cluster struct {
	ID                string              `json:"id" doc:"Unique for all time, where a name can be used again."`
	Name              string              `json:"name"`
	DisplayName       string              `json:"displayName,omitempty"`
	Organization      string              `json:"organization"`
	Status            cluster.Status      `json:"status"`
	Labels            map[string]string   `json:"labels,omitempty"`
	Imported          bool                `json:"imported,omitempty"`
	Paused            bool                `json:"paused,omitempty"`
	Gateway           bool                `json:"gateway,omitempty" doc:"The cluster is reached through a tunnel."`
	OwnHosts          bool                `json:"ownHosts,omitempty" doc:"The cluster runs on hosts that enrol."`
	Template          string              `json:"template,omitempty"`
	Version           string              `json:"version,omitempty" doc:"The exact version that the file resolves to, or that an imported cluster runs."`
	RunningVersion    string              `json:"runningVersion,omitempty" doc:"The oldest version that its API server or a kubelet ran at the last health check."`
	NewerVersion      string              `json:"newerVersion,omitempty" doc:"The newest version of the cluster's channel, if that is newer."`
	Deprecation       string              `json:"deprecation,omitempty" doc:"The template's notice on the version, or else the warning of its end of life."`
	EndOfLife         string              `json:"endOfLife,omitempty" format:"date" doc:"That of the oldest version that the cluster runs, if Slipway knows it."`
	Support           kubeversion.Support `json:"support,omitempty" enum:"supported,ending,ended" doc:"ending is the last 60 days before that."`
	Network           cluster.Network     `json:"network,omitzero" doc:"The ranges that the cluster has been given."`
	Interface         string              `json:"interface,omitempty" doc:"The hosts' network interface, if the file or a default names one."`
	Health            Health              `json:"health"`
	Backup            BackupStatus        `json:"backup,omitzero" doc:"Left out if the cluster has no backup location, and has never been backed up."`
	Addons            []ClusterAddon      `json:"addons,omitempty" doc:"Those that the file and its template ask for. Left out of lists."`
	Spec              cluster.Spec        `json:"spec" doc:"The file as it was last accepted."`
	ETag              string              `json:"etag" doc:"For If-Match. It changes when spec does."`
	Revision          int                 `json:"revision"`
	Repository        string              `json:"repository,omitempty"`
	ManagementCluster string              `json:"managementCluster" doc:"The one that has the cluster now."`
	Namespace         string              `json:"namespace" doc:"Where the cluster's objects are in the management cluster."`
	Operation         *Operation          `json:"operation,omitempty" doc:"The operation that has the cluster, or last had it. Left out of lists."`
	CreatedAt         time.Time           `json:"createdAt"`
	UpdatedAt         time.Time           `json:"updatedAt"`
	DeletedAt         *time.Time          `json:"deletedAt,omitempty"`
}

// A ClusterAddon is one of a cluster's add-ons.
type ClusterAddon struct {
	Name         string `json:"name"`
	Chart        string `json:"chart,omitempty" doc:"Left out for a manifest."`
	Version      string `json:"version,omitempty" doc:"That of the chart."`
	FromTemplate bool   `json:"fromTemplate,omitempty"`
}

// HealthState sums up a health check.
type HealthState string

// The states of health.
const (
	Unknown     HealthState = "unknown"
	Healthy     HealthState = "healthy"
	Degraded    HealthState = "degraded"
	Unreachable HealthState = "unreachable"
)

// Health is the result of the latest health check. While it is unreachable or unknown, the facts are the last known.
type Health struct {
	State              HealthState `json:"state" enum:"unknown,healthy,degraded,unreachable"`
	Message            string      `json:"message,omitempty"`
	Disconnected       bool        `json:"disconnected,omitempty" doc:"The cluster is unreachable because its site has no tunnel to the gateway. It may well be running."`
	Warnings           []string    `json:"warnings,omitempty" doc:"What needs attention and has not changed the state, such as an end of life."`
	Since              time.Time   `json:"since,omitzero" doc:"When the cluster was first seen in this state."`
	Version            string      `json:"version,omitempty"`
	OldestVersion      string      `json:"oldestVersion,omitempty" doc:"That of the API server or of a kubelet, whichever is older."`
	Nodes              int         `json:"nodes"`
	ReadyNodes         int         `json:"readyNodes"`
	WantedNodes        int         `json:"wantedNodes,omitempty" doc:"How many nodes the cluster should have. Left out for an imported one."`
	Endpoint           string      `json:"endpoint,omitempty"`
	CA                 string      `json:"ca,omitempty" doc:"The PEM certificate of the cluster's authority. Left out of lists."`
	CertificatesExpire time.Time   `json:"certificatesExpire,omitzero" doc:"When the API's certificate, or Slipway's credential, runs out."`
	Drift              []string    `json:"drift,omitempty" doc:"How git, the management cluster, the add-ons and the nodes differ from the cluster's commit."`
	DriftUnknown       string      `json:"driftUnknown,omitempty" doc:"Why the last check for drift failed. drift is then what was last known."`
	CheckedAt          time.Time   `json:"checkedAt,omitzero"`
}

// ExpiryNotice is within the window in which certificates are renewed. One that has less left than this
// has failed to be renewed, or is the user's to renew.
const ExpiryNotice = 14 * 24 * time.Hour

// These begin the entries of Health.Drift that are about the repository itself, about an add-on, and
// about a version that a node runs. Applying the file corrects all but the last.
const (
	GitDrift   = "git: "
	AddonDrift = "add-on "
	NodeDrift  = "node: "
)

// DriftOf returns the entries that have a prefix.
func DriftOf(prefix string, drift []string) []string {
	return slices.DeleteFunc(slices.Clone(drift), func(entry string) bool { return !strings.HasPrefix(entry, prefix) })
}

// A Plan is what applying a file would do.
type Plan struct {
	Name              string      `json:"name"`
	Organization      string      `json:"organization"`
	Action            Action      `json:"action" enum:"create,update,resume,wait,none"`
	ManagementCluster string      `json:"managementCluster,omitempty" doc:"Where a new cluster would go now, if there are several."`
	ETag              string      `json:"etag,omitempty" doc:"For If-Match, so that what is applied is what was planned."`
	Steps             []PlanStep  `json:"steps,omitempty"`
	Drift             []string    `json:"drift,omitempty" doc:"How the cluster differs from its commit. Applying the file corrects all entries but those that begin with node:."`
	Warnings          []string    `json:"warnings,omitempty"`
	Operation         string      `json:"operation,omitempty" doc:"The operation that has the cluster now."`
	Overtaken         []Overtaken `json:"overtaken,omitempty" doc:"What the file would undo. It is then refused, unless the request says that this is meant."`
}

// Overtaken is a field that a rollout or an automatic patch has changed, and that a file still has as it was.
type Overtaken struct {
	By   string        `json:"by" doc:"rollout:NAME, or maintenance.autoPatch."`
	Edit document.Edit `json:"edit" doc:"What brings the file up to date."`
}

// An Action is the kind of thing that a plan does.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	// Resume finishes what an operation that failed had begun.
	Resume Action = "resume"
	// Wait means that an operation is already working towards this very file.
	Wait Action = "wait"
	None Action = "none"
)

// A PlanStep is one revision of a plan.
type PlanStep struct {
	Summary     string         `json:"summary"`
	Replaces    []string       `json:"replaces,omitempty" doc:"The machines that are replaced."`
	Updates     []string       `json:"updates,omitempty" doc:"The nodes that change in place."`
	Restarts    []string       `json:"restarts,omitempty" doc:"The components that restart on those nodes. Other pods keep running."`
	Drains      []string       `json:"drains,omitempty" doc:"The nodes that are drained. Where a role shrinks, Cluster API chooses among them."`
	APIDowntime bool           `json:"apiDowntime,omitempty" doc:"The cluster's only API server restarts, so its API is away for some seconds."`
	Spares      map[string]int `json:"spares,omitempty" doc:"How many more hosts each role needs first."`
	Diff        string         `json:"diff,omitempty" doc:"Of the manifests and add-ons, in unified format."`
}

// A DeletePlan is what deleting a cluster would remove.
type DeletePlan struct {
	Imported      bool     `json:"imported,omitempty" doc:"An imported cluster is only forgotten."`
	Machines      []string `json:"machines,omitempty"`
	Hosts         []string `json:"hosts,omitempty"`
	LoadBalancers []string `json:"loadBalancers,omitempty"`
	Volumes       []string `json:"volumes,omitempty"`
	KeptVolumes   []string `json:"keptVolumes,omitempty" doc:"Provisioned volumes whose reclaim policy is Retain."`
	Releases      []string `json:"releases,omitempty" doc:"Helm releases that Slipway did not install."`
	// Refusal is why the delete would be refused.
	Refusal  string   `json:"refusal,omitempty"`
	Reason   string   `json:"reason,omitempty" doc:"The refusal's stable reason, such as Protected."`
	Warnings []string `json:"warnings,omitempty"`
}

// An Import asks that an existing cluster be taken on.
type Import struct {
	Name           string            `json:"name"`
	Kubeconfig     string            `json:"kubeconfig" required:"false" doc:"With everything inline: the server reads no file and runs no command."`
	Gateway        bool              `json:"gateway,omitempty" doc:"In place of a kubeconfig: the import waits until its manifest has been applied in the cluster."`
	Context        string            `json:"context,omitempty" doc:"Default: the current one."`
	ServiceAccount bool              `json:"serviceAccount,omitempty" doc:"Trades the credential for a ServiceAccount of Slipway's own."`
	DisplayName    string            `json:"displayName,omitempty"`
	Description    string            `json:"description,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
}

// A Diagnosis is a cluster's objects as a tree, and what holds it up.
type Diagnosis struct {
	// Blocking is the deepest condition that is not met.
	Blocking string  `json:"blocking,omitempty"`
	Tree     []Part  `json:"tree,omitempty" doc:"In the order of a walk from the root; depth gives the nesting."`
	Events   []Event `json:"events,omitempty"`
}

// A Part is one object of a Diagnosis.
type Part struct {
	Depth   int    `json:"depth"`
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	Log     string `json:"log,omitempty" doc:"The end of a failed bootstrap's output."`
}

// An Event is a Kubernetes event in a cluster's namespace.
type Event struct {
	Time    time.Time `json:"time"`
	Object  string    `json:"object"`
	Warning bool      `json:"warning,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}
