// Package audit checks Slipway's promise on a stack that has come to rest: every operation has
// ended, the stores agree, nothing exists twice or is left behind, and no secret has leaked. It
// reads the database with SQL and the repositories with git, so as not to share Slipway's mistakes.
package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

// A Kind is one way to break the promise.
type Kind string

// The kinds.
const (
	Unfinished   Kind = "unfinished"
	Failed       Kind = "failed"
	StuckLock    Kind = "stuck lock"
	Disagreement Kind = "disagreement"
	Duplicate    Kind = "duplicate"
	Leftover     Kind = "leftover"
	Leak         Kind = "leak"
)

// A Finding is one breach.
type Finding struct {
	Kind Kind
	Text string
}

// An Audit is of one organization, so that tests can share a stack.
type Audit struct {
	Stack        *stack.Stack
	Backend      *backend.Backend
	Organization string
	// Secrets are values to look for, besides all that looks like a token, a key or a kubeconfig.
	Secrets []string
	// Excused are the operations that were meant to fail.
	Excused []string
	// AllLogs has it read the logs of Temporal, Cluster API and the rest too, which takes some seconds.
	AllLogs bool

	db       *pgx.Conn
	findings []Finding
}

// A record is a row of the table of clusters.
type record struct {
	ID, Name, Holder, Management string
	Status                       cluster.Status
	Spec                         cluster.Spec
	Resolved                     cluster.Resolved
	Revision                     int
	Paused                       bool
}

func (c record) ref() ownership.Ref {
	return ownership.Ref{Name: c.Name, ID: c.ID, AdoptedIn: c.Resolved.AdoptedIn}
}

// Run returns every breach.
func (a Audit) Run(ctx context.Context) ([]Finding, error) {
	var err error
	if a.db, err = pgx.Connect(ctx, a.Stack.DatabaseURL("postgres")); err != nil {
		return nil, err
	}
	defer a.db.Close(ctx)
	rows, _ := a.db.Query(ctx,
		`SELECT id, name, holder, management, status, spec, resolved, revision, paused FROM clusters WHERE organization = $1`,
		a.Organization)
	records, err := pgx.CollectRows(rows, pgx.RowToStructByName[record])
	if err != nil {
		return nil, err
	}
	all, err := a.Backend.Management.All(ctx)
	errs := []error{err, a.operations(ctx), a.tables(ctx), a.logs()}
	a.refuseStrangers(records, a.repositories("*"))
	for _, m := range all {
		errs = append(errs, a.strangers(ctx, m, records))
	}
	for _, c := range records {
		if c.Holder != "" {
			a.find(StuckLock, "%s is held by %s", c.Name, c.Holder)
		}
		errs = append(errs, a.cluster(ctx, c, all))
	}
	return a.findings, errors.Join(errs...)
}

func (a *Audit) find(kind Kind, format string, args ...any) {
	a.findings = append(a.findings, Finding{kind, fmt.Sprintf(format, args...)})
}
