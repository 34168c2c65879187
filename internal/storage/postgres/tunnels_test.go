package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/storage/postgres"
)

func TestASiteIsDisconnectedOnceNoReplicaHoldsIt(t *testing.T) {
	db, ctx := newDB(t), t.Context()
	after := func(replica string, clusters ...string) postgres.Site {
		require.NoError(t, db.Tunnels.Hold(ctx, replica, clusters))
		require.NoError(t, db.Tunnels.Prune(ctx))
		site, err := db.Tunnels.Site(ctx, "a")
		require.NoError(t, err)
		return site
	}
	assert.False(t, after("one", "b").Disconnected(), "it has yet to connect")
	first := after("one", "a")
	assert.Equal(t, []string{"two", "one"}, after("two", "a").Replicas)
	assert.Equal(t, []string{"one"}, after("two").Replicas)
	gone := after("one", "b")
	assert.True(t, gone.Disconnected())
	assert.Equal(t, gone, after("two"), "the time stays")
	assert.Equal(t, first.BackAt, after("three", "a").BackAt, "a tunnel that is only renewed starts no deadline anew")
}
