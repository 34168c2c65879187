package activities

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/model/contract"
)

func TestOnlyItsSiteGivesAStepMoreAttempts(t *testing.T) {
	db, ctx := backendtest.Isolated(t, fixture.Stack(t)).DB, t.Context()
	j := job{db: db, cluster: backendtest.AddCluster(t, db, "a")}
	j.op.Acceptance.Gateway = true
	assert.False(t, j.outOfAttempts(ctx, contract.MaxAttempts-1))
	assert.True(t, j.outOfAttempts(ctx, contract.MaxAttempts))
	require.NoError(t, db.Tunnels.Hold(ctx, "replica", []string{j.cluster.ID}))
	assert.False(t, j.outOfAttempts(ctx, contract.MaxAttempts), "it has just connected")
	require.NoError(t, db.Tunnels.Hold(ctx, "replica", nil))
	assert.False(t, j.outOfAttempts(ctx, contract.MaxAttempts), "it is disconnected")
	j.op.Acceptance.Force = true
	assert.True(t, j.outOfAttempts(ctx, contract.MaxAttempts))
}
