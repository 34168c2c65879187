package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestControlPlanesFromBeforeARestoreRankLower(t *testing.T) {
	for restores := range 52 {
		old, ready := floatingPriority(restores)
		restored, _ := floatingPriority(restores + 1)
		assert.Greater(t, restored, old+ready, "after %d restores", restores)
	}
	priority, ready := floatingPriority(1000)
	assert.Equal(t, 254, priority+ready)
}
