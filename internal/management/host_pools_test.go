package management

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
	hosts "github.com/slipway/slipway/hosts/api"
)

var someRole = rapid.SampledFrom([]string{"a", "b"})

func TestPicksFillRolesAndNoMore(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pool := make([]hosts.SlipwayHost, rapid.IntRange(0, 8).Draw(t, "hosts"))
		for i := range pool {
			h := &pool[i]
			h.Name, h.Spec.MachineID = fmt.Sprint(i), fmt.Sprint(i)
			h.Spec.Labels = map[string]string{"for": someRole.Draw(t, "label")}
			h.Status.Phase = rapid.SampledFrom([]hosts.HostPhase{hosts.HostAvailable, hosts.HostSilent}).Draw(t, "phase")
			if to := rapid.SampledFrom([]string{"", "", "own", "other"}).Draw(t, "cluster"); to != "" {
				h.Spec.Assignment = &hosts.Assignment{Namespace: to, Role: someRole.Draw(t, "role")}
			}
		}
		wanted := rapid.MapOf(someRole, rapid.IntRange(0, 3)).Draw(t, "wanted")
		selectors := map[string]map[string]string{"a": {"for": "a"}, "b": {"for": someRole.Draw(t, "selector")}}
		has := func(role string) int {
			return count(pool, func(h hosts.SlipwayHost) bool {
				return h.Spec.Assignment != nil && *h.Spec.Assignment == hosts.Assignment{Namespace: "own", Role: role}
			})
		}
		for _, pick := range PickHosts(pool, nil, "own", wanted, selectors) {
			h := &pool[slices.IndexFunc(pool, func(h hosts.SlipwayHost) bool { return h.Name == pick.Host.Name })]
			assert.Nil(t, h.Spec.Assignment)
			assert.Equal(t, hosts.HostAvailable, h.Status.Phase)
			assert.Equal(t, selectors[pick.Role], h.Spec.Labels)
			assert.Less(t, has(pick.Role), wanted[pick.Role])
			h.Spec.Assignment = &hosts.Assignment{Namespace: "own", Role: pick.Role}
		}
		for role, selector := range selectors {
			left := count(pool, func(h hosts.SlipwayHost) bool {
				return h.Spec.Assignment == nil && h.Status.Phase == hosts.HostAvailable && h.Spec.Labels["for"] == selector["for"]
			})
			assert.True(t, left == 0 || has(role) >= wanted[role], "%s lacks a host that is there", role)
		}
	})
}

func TestSurplusLeavesEachRoleItsSize(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		all := make([]hosts.SlipwayHost, rapid.IntRange(0, 8).Draw(t, "hosts"))
		for i := range all {
			all[i].Spec = hosts.HostSpec{
				Role:  someRole.Draw(t, "role"),
				Pool:  rapid.SampledFrom([]*hosts.PoolOrigin{nil, {}, {KeptAsSpare: true}}).Draw(t, "pool"),
				Claim: rapid.SampledFrom([]*hosts.Claim{nil, {}}).Draw(t, "claim"),
			}
		}
		sizes := rapid.MapOf(someRole, rapid.IntRange(0, 3)).Draw(t, "sizes")
		surplus := Surplus(all, sizes)
		for _, h := range surplus {
			ofRole := func(other hosts.SlipwayHost) bool { return other.Spec.Role == h.Spec.Role }
			assert.Equal(t, hosts.HostSpec{Role: h.Spec.Role, Pool: &hosts.PoolOrigin{}}, h.Spec)
			assert.GreaterOrEqual(t, count(all, ofRole)-count(surplus, ofRole), sizes[h.Spec.Role])
		}
	})
}
