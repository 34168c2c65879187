package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Each slot here is as short as can be, so only its not being used keeps it taken.
func TestWorkersThatRaceGrantNoSlotTooMany(t *testing.T) {
	db, ctx := newDB(t), t.Context()
	const rounds, creates, limit = 20, 10, 3
	for round := range rounds {
		var askers errgroup.Group
		for i := range creates {
			id := fmt.Sprint(round, "-", i)
			require.NoError(t, db.Operations.Add(ctx, postgres.Operation{ID: id, FirstRunID: id, Organization: id}))
			askers.Go(func() error {
				return errors.Join(db.InstallQueue.Join(ctx, id), db.InstallQueue.Grant(ctx, limit, time.Microsecond))
			})
		}
		require.NoError(t, askers.Wait())
		given, err := db.InstallQueue.Unsignalled(ctx)
		require.NoError(t, err)
		require.Len(t, given, limit)

		require.NoError(t, errors.Join(db.InstallQueue.Use(ctx, given[0].ID), db.InstallQueue.Grant(ctx, limit, time.Microsecond)))
		waiting, err := db.InstallQueue.Length(ctx)
		require.NoError(t, err)
		require.Equal(t, creates-limit-1, waiting)
		for i := range creates {
			require.NoError(t, db.Operations.End(ctx, postgres.Operation{ID: fmt.Sprint(round, "-", i)}))
		}
	}
}

func TestASlotGoesToTheOrganizationThatHasFewest(t *testing.T) {
	db, ctx := newDB(t), t.Context()
	for _, id := range []string{"big-1", "big-2", "big-3", "small-1"} {
		organization, _, _ := strings.Cut(id, "-")
		backendtest.AddOperation(t, db, id, "Any", postgres.Cluster{Organization: organization})
		require.NoError(t, db.InstallQueue.Join(ctx, id))
	}
	granted := func() (ids []string) {
		require.NoError(t, db.InstallQueue.Grant(ctx, 2, time.Hour))
		runs, err := db.InstallQueue.Unsignalled(ctx)
		require.NoError(t, err)
		for _, run := range runs {
			ids = append(ids, run.ID)
			require.NoError(t, db.InstallQueue.MarkSignalled(ctx, run))
		}
		return ids
	}
	assert.ElementsMatch(t, []string{"big-1", "small-1"}, granted())
	assert.Empty(t, granted())
	require.NoError(t, db.Operations.End(ctx, postgres.Operation{ID: "small-1"}))
	assert.Equal(t, []string{"big-2"}, granted())
}

func TestEachManagementClusterHasItsOwnQueue(t *testing.T) {
	db, ctx := newDB(t), t.Context()
	for _, id := range []string{"eu-1", "eu-2", "eu-3", "us-1", "us-2"} {
		op := postgres.Operation{ID: id, FirstRunID: id}
		op.Acceptance.Management, _, _ = strings.Cut(id, "-")
		require.NoError(t, errors.Join(db.Operations.Add(ctx, op), db.InstallQueue.Join(ctx, id)))
	}
	require.NoError(t, db.InstallQueue.Grant(ctx, 1, time.Hour))
	for id, want := range map[string]int{"eu-3": 2, "us-2": 1} {
		waiting, err := db.InstallQueue.LengthFor(ctx, id)
		require.NoError(t, err)
		assert.Equal(t, want, waiting, id)
	}
}
