// Package operation describes each kind of operation, and accepts and ends operations by those
// descriptions. A kind has one file here, with its name, its input and its rules. Its steps are in workflows.
package operation

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Kind is all that the accept step, the finish step, the sweep, the API and the CLI know of one kind of operation.
type Kind struct {
	// Name is the workflow's type, and Verb begins the IDs of the workflows that the API starts.
	Name, Verb string
	// Input is the type that the workflow's input is decoded into.
	Input reflect.Type
	// Role is the least that a caller of the API needs.
	Role resource.Access

	// Exclusive operations hold their cluster, so only one runs at a time. The others run beside it.
	Exclusive bool
	// Alone is for an exclusive kind beside which nothing runs, not even a delete.
	Alone bool
	// StartsFrom lists the statuses that the cluster may have. With noCluster, the name may be free.
	StartsFrom []cluster.Status
	// EndsIn is the cluster's status after a success. It is empty if the status stays.
	EndsIn cluster.Status
	// Preliminary lists the activities that only check, prepare or wait. The first other one is the operation's
	// first effect. An operation that stops before that leaves the cluster's status, file and machines as they were.
	Preliminary []string
	// ChangesNodes is for kinds that may take nodes away. The cluster's health is checked after them, however they
	// end, and no two of them may work on different control-plane hosts at once.
	ChangesNodes bool
	// Background is for kinds that other commands start as a side effect. slipway watch and slipway cancel ignore them.
	Background bool

	// admit does the checks that are slow or need no lock, and returns the rest as a decision.
	admit func(context.Context, *request) (decision, error)
	// retryInput returns the input that slipway retry starts the operation again with. Exclusive kinds need it.
	retryInput func(context.Context, *postgres.DB, postgres.Cluster, postgres.Operation) (json.RawMessage, error)
	// cleanUp, if set, runs when the operation is refused or finishes, or its workflow is found closed. It may run twice.
	cleanUp func(context.Context, *Manager, postgres.Operation) error

	advice advice
}

// advice is what a kind tells its user to do next. Each part is optional, and has a default.
type advice struct {
	// stuck is shown on a wait that has taken long, unless the operation is already forced.
	stuck func(postgres.Operation) string
	// overdue follows the failure of a wait whose deadline has passed.
	overdue func(postgres.Operation) string
	// interrupted follows a cancel, or an outage, after the first effect.
	interrupted string
	// afterPreliminary replaces "Nothing was changed" once a preliminary activity has begun.
	afterPreliminary string
}

// noCluster is the status of a name that no cluster has.
const noCluster cluster.Status = ""

// notDeleting lists the statuses of a cluster whose delete has not begun.
var notDeleting = slices.DeleteFunc(slices.Clone(cluster.Statuses), cluster.DeleteBegun)

var kinds = map[string]Kind{}

func register(k Kind) { kinds[k.Name] = k }

// KindOf returns the kind of a name. For a name that this release does not know, it is zero.
func KindOf(name string) Kind { return kinds[name] }

// Kinds returns every kind, by name.
func Kinds() []Kind {
	var all []Kind
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		all = append(all, kinds[name])
	}
	return all
}

// StuckHint says how to get out of a wait that has taken long.
func StuckHint(op postgres.Operation) string {
	if hint := KindOf(op.Kind).advice.stuck; hint != nil && !op.Acceptance.Force {
		return hint(op)
	}
	return "To stop waiting, run slipway cancel " + op.ID
}

// OverdueHint says what to do after a wait has passed its deadline.
func OverdueHint(op postgres.Operation) string {
	if hint := KindOf(op.Kind).advice.overdue; hint != nil {
		return hint(op)
	}
	return "Run slipway describe " + op.ClusterName + " to see more, and slipway retry " + op.ClusterName + " to go on"
}
