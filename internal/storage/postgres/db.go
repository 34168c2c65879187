// Package postgres keeps, in PostgreSQL, what was asked for, who may ask, and which operation has
// each cluster. It holds no secret that can be read from it.
package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations
var migrations embed.FS

// ErrNotFound means that there is no such row.
var ErrNotFound = errors.New("not found")

// A DB is the database, by subject. It runs each call by itself, or all in one transaction if it came from Transact.
type DB struct {
	conn

	Clusters           Clusters
	Operations         Operations
	Revisions          Revisions
	InstallQueue       InstallQueue
	Templates          Templates
	Organizations      Organizations
	CloudAccounts      CloudAccounts
	Tokens             Tokens
	Mirrors            Mirrors
	BackupLocations    BackupLocations
	Tunnels            Tunnels
	Audit              Audit
	Webhooks           Webhooks
	Freezes            Freezes
	Rollouts           Rollouts
	Members            Members
	Sessions           Sessions
	ManagementClusters ManagementClusters
}

func newDB(c conn) *DB {
	return &DB{
		c, Clusters{c}, Operations{c}, Revisions{c}, InstallQueue{c},
		Templates{c}, Organizations{c}, CloudAccounts{c}, Tokens{c}, Mirrors{c}, BackupLocations{c}, Tunnels{c},
		Audit{c}, Webhooks{c}, Freezes{c}, Rollouts{c}, Members{c}, Sessions{c}, ManagementClusters{c},
	}
}

// A conn is the pool, or one transaction of it.
type conn struct {
	pool *pgxpool.Pool
	db   interface {
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
		SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
	}
}

// Open prepares connections, and makes none yet.
func Open(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	// A frozen process must not keep a cluster's row locked.
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "30s"
	config.MaxConns = max(config.MaxConns, 10)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return newDB(conn{pool: pool, db: pool}), err
}

// Close ends the connections.
func (s *DB) Close() { s.pool.Close() }

// Ping checks that the database answers.
func (s *DB) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Migrate brings the schema up to date. Of several processes, one does it while the others wait.
func (s *DB) Migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	db := stdlib.OpenDBFromPool(s.pool)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

// Transact runs do in one transaction, which commits if do returns nil.
func (s *DB) Transact(ctx context.Context, do func(*DB) error) error { return s.transact(ctx, do) }

// LockName holds a name, such as a cluster's, until the transaction ends, whether or not a row has it.
func (s *DB) LockName(ctx context.Context, name ...string) error {
	return s.run(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, strings.Join(name, "/"))
}

func (s conn) transact(ctx context.Context, do func(*DB) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return do(newDB(conn{pool: s.pool, db: tx})) })
}

// exec reports whether the statement touched a row.
func (s conn) exec(ctx context.Context, sql string, args ...any) (bool, error) {
	tag, err := s.db.Exec(ctx, sql, args...)
	return tag.RowsAffected() > 0, err
}

func (s conn) run(ctx context.Context, sql string, args ...any) error {
	_, err := s.db.Exec(ctx, sql, args...)
	return err
}

// touch is for statements whose row must exist.
func (s conn) touch(ctx context.Context, sql string, args ...any) error {
	touched, err := s.exec(ctx, sql, args...)
	if err == nil && !touched {
		return ErrNotFound
	}
	return err
}

// all reads rows into structs, by their columns' names.
func all[T any](ctx context.Context, s conn, sql string, args ...any) ([]T, error) {
	rows, _ := s.db.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowToStructByName[T])
}

// column reads rows of one column.
func column[T any](ctx context.Context, s conn, sql string, args ...any) ([]T, error) {
	rows, _ := s.db.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// conditions are those of a WHERE, with their values.
type conditions struct {
	parts []string
	args  []any
}

// add takes a condition with a ? for each value.
func (c *conditions) add(condition string, values ...any) {
	for _, value := range values {
		c.args = append(c.args, value)
		condition = strings.Replace(condition, "?", fmt.Sprint("$", len(c.args)), 1)
	}
	c.parts = append(c.parts, condition)
}

func (c *conditions) String() string {
	return strings.Join(append([]string{"true"}, c.parts...), " AND ")
}

func first[T any](rows []T, err error) (T, error) {
	var none T
	switch {
	case err != nil:
		return none, err
	case len(rows) == 0:
		return none, ErrNotFound
	}
	return rows[0], nil
}

// Optional turns ErrNotFound into nil.
func Optional[T any](row T, err error) (*T, error) {
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &row, nil
}

// text makes any string fit a column: PostgreSQL takes neither NUL nor broken UTF-8.
func text(s string) string { return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "?"), "?") }
