package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
)

func offer() Offer {
	return Offer{Template: Rules{Revision: "r1", Provider: HostsProvider, Releases: Releases{
		DefaultChannel: "stable",
		Channels: map[string][]string{
			"stable": {"v1.30.2", "v1.30.10", "v1.31.4", "v1.32.1"},
			"rapid":  {"v1.32.5", "v1.33.0", "v1.35.0"},
		},
	}}}
}

func resolve(t require.TestingT, file string, o Offer) Resolved {
	r, problems := Resolve(parse(t, file), o)
	require.Empty(t, problems, file)
	return r
}

// running returns an offer for a cluster that runs as a file says.
func running(t require.TestingT, file string) Offer {
	o := offer()
	r := resolve(t, file, o)
	o.Before = &History{Asked: parse(t, file), Wanted: r, Current: &r}
	return o
}

func TestOnlyTheNameIsRequired(t *testing.T) {
	r := resolve(t, "name: a", offer())
	assert.Equal(t, "v1.32.1", r.Version)
	assert.Equal(t, map[string]int{"control-plane": 1, "workers": 1}, r.Sizes())
	assert.Equal(t, Network{Pods: []string{"10.244.0.0/16"}, Services: []string{"10.96.0.0/16"}, DNSDomain: "cluster.local"}, r.Network)
	assert.False(t, *r.ControlPlane.Schedulable)
	assert.True(t, *resolve(t, "{name: a, pools: []}", offer()).ControlPlane.Schedulable)
}

func TestVersions(t *testing.T) {
	for asked, want := range map[string]string{
		"version: 1.30": "v1.30.10", "version: 1.30.2": "v1.30.2", "version: v1.32": "v1.32.1", "version: 1.33": "v1.33.0",
		"channel: rapid": "v1.35.0", "channel: rapid, version: 1.32": "v1.32.5",
	} {
		assert.Equal(t, want, resolve(t, "{name: a, "+asked+"}", offer()).Version, asked)
	}
}

func TestResolveRefuses(t *testing.T) {
	const stable = "controlPlane: {endpoint: 'api:6443'}, "
	for _, c := range []struct{ before, file, want string }{
		{"", "version: 1.3", "1.3 is not allowed; choose from v1.30.2, v1.30.10,"},
		{"", "version: 1.33, channel: stable", "1.33 is not allowed"},
		{"", "channel: stabel", `did you mean "stable"?`},
		{"", "controlPlane: {count: 3, nodeLocalBalancer: false}", "controlPlane.nodeLocalBalancer: must be true for 3 control planes"},
		{"", "network: {pods: [10.96.0.0/12]}", "overlaps network.pods"},
		{"", "network: {pods: [10.244.0.0/16, 'fd00::/56']}", "same families"},
		{"", "network: {pods: [10.244.0.0/23]}, pools: [{name: a, min: 1, max: 2}]", "no room for 3 nodes with a /24 each; use a /22"},
		{"", "controlPlane: {floatingAddress: 10.244.0.9}", "controlPlane.floatingAddress: 10.244.0.9/32 overlaps network.pods"},
		{"", "hosts: {preflight: {gpuRoles: [worker]}}", `did you mean "workers"?`},
		{stable + "version: 1.31", stable + "version: 1.30", "cannot be downgraded to v1.30.10"},
		{stable + "version: 1.33", stable + "version: 1.35", "leads through v1.34"},
		{"version: 1.31", "network: {pods: [10.1.0.0/16]}", "network.pods: cannot be changed from [\"10.244.0.0/16\"]"},
		{"version: 1.31", "network: {dnsDomain: other}", "network.dnsDomain: cannot be changed"},
		{"version: 1.31", "network: {maxPodsPerNode: 32}", "network.maxPodsPerNode: cannot be changed from its default"},
		{"version: 1.31", "template: other", "template: cannot be changed"},
		{"version: 1.31", "cloudAccount: other", "cloudAccount: cannot be changed"},
		{"version: 1.31", "hosts: {interface: eth1}", "hosts.interface: cannot be changed"},
		{"version: 1.31", stable, "controlPlane.endpoint: cannot be changed"},
	} {
		o := offer()
		if c.before != "" {
			o = running(t, "{name: a, "+c.before+"}")
		}
		_, problems := Resolve(parse(t, "{name: a, "+c.file+"}"), o)
		assert.Contains(t, problems.Error(), c.want, c.file)
	}
}

func TestAnUnchangedFileNeverChangesACluster(t *testing.T) {
	for _, file := range []string{"name: a", "{name: a, version: 1.32}", "{name: a, network: {maxServices: 256}}"} {
		o := running(t, file)
		o.Template.Releases.Channels["stable"] = []string{"v1.32.9", "v1.33.0"}
		o.AddressPools = []AddressPool{{Use: "pods", Range: "10.128.0.0/10", Size: 18}}
		assert.True(t, Same(*o.Before.Current, resolve(t, file, o)), file)
	}
}

func TestSizesOfRanges(t *testing.T) {
	assert.Equal(t, []string{"10.96.0.0/27"}, resolve(t, "{name: a, network: {maxServices: 32}}", offer()).Network.Services)
	assert.Equal(t, []string{"10.96.0.0/17"}, resolve(t, "{name: a, network: {maxServices: 32768}}", offer()).Network.Services)
	for pods, mask := range map[int]int{0: 24, 16: 27, 128: 24, 256: 23} {
		assert.Equal(t, mask, NodeMask(Network{MaxPodsPerNode: pods}, false), pods)
	}
}

func TestDefaultsAndAccounts(t *testing.T) {
	o := offer()
	o.Template.Defaults = Defaults{
		Variables: map[string]Value{"A": Text("template"), "B": Text("template")},
		Addons: []Addon{
			{Name: "cni", Manifest: "flannel", BeforeNodes: true}, {Name: "extra", Manifest: "x"}, {Name: "kept", Manifest: "y"},
		},
		Hosts: Hosts{Proxy: Proxy{URL: "http://site", Username: "u", Password: SecretRef{"shared/p"}}, Registries: []Registry{{Name: "a"}}},
	}
	o.Account = &Account{Provider: HostsProvider, Variables: map[string]Value{"C": Text("account")}}
	r := resolve(t,
		`{name: a, variables: {B: file}, pools: [{name: p, variables: {A: pool}}], hosts: {proxy: {url: "http://mine"}, `+
			`registries: [{name: b}]},
		addons: [{name: own, manifest: z}, {name: extra, disabled: true}, {name: cni, manifest: other}]}`, o)
	assert.Equal(t, map[string]Value{"A": Text("pool"), "B": Text("file"), "C": Text("account")}, r.Pools[0].Variables)
	assert.Equal(t,
		[]Addon{{Name: "cni", Manifest: "other", BeforeNodes: true}, {Name: "kept", Manifest: "y"}, {Name: "own", Manifest: "z"}}, r.Addons)
	assert.Equal(t, []string{"kept"}, r.TemplateAddons)
	assert.Equal(t, Proxy{URL: "http://mine"}, r.Hosts.Proxy, "the site's password stays with the site's proxy")
	assert.Len(t, r.Hosts.Registries, 2)

	_, problems := Resolve(parse(t, "{name: a, cloudAccount: x, pools: [{name: p, variables: {C: mine}}]}"), o)
	assert.EqualError(t, problems, "pools[0].variables.C: is set by the cloud account x")
	o.Account.Provider = "aws"
	_, problems = Resolve(parse(t, "{name: a, cloudAccount: x}"), o)
	assert.ErrorContains(t, problems, "x is for the provider aws")
}

func TestAllottedRangesNeverOverlap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		o := offer()
		o.Template.UsesVPC = true
		o.AddressPools = []AddressPool{
			{"pods", "10.0.0.0/16", 19}, {"pods", "10.1.0.0/18", 20}, {"services", "10.2.0.0/16", 22}, {"vpc", "172.16.0.0/12", 16},
		}
		var clusters [][]netip.Prefix
		for range 30 {
			if len(clusters) > 0 && rapid.IntRange(0, 3).Draw(t, "delete") == 0 {
				i := rapid.IntRange(0, len(clusters)-1).Draw(t, "which")
				clusters = slices.Delete(clusters, i, i+1)
			}
			o.Taken = slices.Concat(clusters...)
			file := fmt.Sprintf("{name: a, network: {maxServices: %d}}", rapid.SampledFrom([]int{0, 32, 512, 2048}).Draw(t, "services"))
			r, problems := Resolve(parse(t, file), o)
			if len(clusters) == 12 {
				require.ErrorContains(t, problems, "pools for pods are used up")
				continue
			}
			require.Empty(t, problems)
			ranges := Ranges(r.Network)
			require.Len(t, ranges, 3)
			for _, allotted := range ranges {
				require.Equal(t, allotted.Masked(), allotted)
				require.False(t, slices.ContainsFunc(o.Taken, allotted.Overlaps), "%s is taken", allotted)
				require.True(t, slices.ContainsFunc(o.AddressPools, func(p AddressPool) bool {
					return prefixes(p.Range)[0].Contains(allotted.Addr())
				}))
			}
			clusters = append(clusters, ranges)
		}
	})
}

func TestAGivenRangeCannotTakeAnothersPartOfAPool(t *testing.T) {
	o := offer()
	o.AddressPools, o.Taken = []AddressPool{{"pods", "10.0.0.0/12", 16}}, prefixes("10.0.0.0/16", "192.168.0.0/16")
	_, problems := Resolve(parse(t, "{name: a, network: {pods: [10.0.128.0/17]}}"), o)
	assert.ErrorContains(t, problems, "overlaps another cluster's 10.0.0.0/16")
	resolve(t, "{name: a, network: {pods: [192.168.0.0/16]}}", o)
}

func TestAnImportedClusterTakesFewFields(t *testing.T) {
	_, problems := ResolveImported(parse(t, "{name: a, labels: {a: b}, version: 1.30, pools: []}"), nil)
	require.Len(t, problems, 2)
	assert.Equal(t, []string{"pools", "version"}, []string{problems[0].Field, problems[1].Field})
}
