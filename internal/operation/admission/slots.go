package admission

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Slots gives each organization, or whatever else has a name, the same number of slots for some kind of work,
// so that one cannot use up what all of them share.
type Slots struct {
	each  int64
	byOrg sync.Map
}

// NewSlots returns slots of which each organization has so many.
func NewSlots(each int) *Slots { return &Slots{each: int64(max(each, 1))} }

func (s *Slots) of(organization string) *semaphore.Weighted {
	slots, _ := s.byOrg.LoadOrStore(organization, semaphore.NewWeighted(s.each))
	return slots.(*semaphore.Weighted)
}

// Take waits for one of an organization's slots. Unless it fails, release must be called.
func (s *Slots) Take(ctx context.Context, organization string) (release func(), err error) {
	slots := s.of(organization)
	return func() { slots.Release(1) }, slots.Acquire(ctx, 1)
}

// TryTake is Take without the wait.
func (s *Slots) TryTake(organization string) (release func(), taken bool) {
	slots := s.of(organization)
	return func() { slots.Release(1) }, slots.TryAcquire(1)
}

// Large reports whether evaluating a file for a cluster, which may be nil, takes long enough to hold up others.
func Large(spec cluster.Spec, c *postgres.Cluster) bool {
	const largeFile, manyPools = 64 << 10, 10
	specs := []cluster.Spec{spec}
	if c != nil {
		specs = append(specs, c.Spec)
	}
	return slices.ContainsFunc(specs, func(s cluster.Spec) bool {
		encoded, _ := json.Marshal(s)
		return len(encoded) > largeFile || len(s.Pools) > manyPools
	})
}
