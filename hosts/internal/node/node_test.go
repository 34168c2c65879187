package node

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hosts "github.com/slipway/slipway/hosts/api"
)

func TestContainerdKeepsTheHostsOwnSettings(t *testing.T) {
	n := Node{
		Settings: hosts.HostSettings{
			BridgeNetwork: true, Registries: []hosts.Registry{{Name: "docker.io", Username: "u", PasswordKey: "k"}},
		},
		Passwords: map[string][]byte{"k": []byte("a\"\n[evil]")},
	}
	version := "1.6.20"
	configure := func(original string) table {
		text, err := n.containerdConfig([]byte(original), containerd{version: version, pause: "pause:1", plugins: "/cni"})
		require.NoError(t, err)
		config := table{}
		require.NoError(t, toml.Unmarshal(text, &config))
		return config
	}
	docker := configure("disabled_plugins = ['cri', 'other']\nroot = '/data'")
	assert.Equal(t, []any{"other"}, docker["disabled_plugins"])
	assert.Equal(t, "/data", docker["root"])
	cri := subtable(docker, "plugins", "io.containerd.grpc.v1.cri")
	assert.Equal(t, "pause:1", cri["sandbox_image"])
	assert.Equal(t, table{"SystemdCgroup": true}, subtable(cri, "containerd", "runtimes", "runc", "options"))
	assert.Equal(t, table{"username": "u", "password": "a\"\n[evil]"}, subtable(cri, "registry", "configs", "registry-1.docker.io", "auth"))

	assert.Equal(t, "/cni", subtable(cri, "cni")["bin_dir"])

	version = "2.2.1"
	assert.Equal(t, int64(3), configure("")["version"])
	kept := configure("version = 2\n[plugins.'io.containerd.grpc.v1.cri'.cni]\nbin_dir = '/usr/lib/cni'")
	assert.Equal(t, table{"bin_dirs": []any{"/cni"}, "conf_dir": "/etc/cni/net.d", "conf_template": bridgeTemplate},
		subtable(kept, "plugins", "io.containerd.grpc.v1.cri", "cni"))
	second := configure("version = 3\n[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.nvidia]\nruntime_type = 'x'")
	runtime := subtable(second, "plugins", "io.containerd.cri.v1.runtime")
	assert.Equal(t, table{"runtime_type": "x"}, subtable(runtime, "containerd", "runtimes", "nvidia"))
	assert.Equal(t, bridgeTemplate, subtable(runtime, "cni")["conf_template"])
	assert.Equal(t, table{"sandbox": "pause:1"}, subtable(second, "plugins", "io.containerd.cri.v1.images", "pinned_images"))

	_, err := n.containerdConfig([]byte("[plugins.cri]\nx = 1"), containerd{})
	assert.ErrorContains(t, err, "add version = 2")
}

func TestDownloadsGoThroughTheProxy(t *testing.T) {
	var asked, credentials string
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		user, password, _ := r.BasicAuth()
		asked, credentials = r.URL.String(), user+" "+password
	}))
	defer proxy.Close()
	n := Node{
		Settings: hosts.HostSettings{
			Proxy:     hosts.Proxy{URL: proxy.URL, Username: "u", PasswordKey: "k", NoProxy: []string{".site"}},
			PodRanges: []string{"10.244.0.0/16"},
		},
		Passwords: map[string][]byte{"k": []byte("p@ss word\n")},
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://mirror.invalid/file", nil)
	require.NoError(t, err)
	response, err := n.HTTPClient().Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, "http://mirror.invalid/file", asked)
	assert.Equal(t, "u p@ss word\n", credentials)
	assert.Contains(t, n.proxyEnvironment(), "no_proxy=localhost,127.0.0.0/8,.site,10.244.0.0/16")
	assert.NotContains(t, strings.Join(n.proxyEnvironment(), ""), "\n")
}

func TestOnlySlipwaysKeysAreReplaced(t *testing.T) {
	file := withKeys("# mine\nssh-rsa OWN", []string{"ssh-ed25519 A\n", "ssh-ed25519 B"})
	assert.Equal(t, "# mine\nssh-rsa OWN\nssh-ed25519 B"+keySuffix+"\n", withKeys(file, []string{"ssh-ed25519 B"}))
	assert.Equal(t, "# mine\nssh-rsa OWN\n", withKeys(file, nil))
}

func TestMountsBelow(t *testing.T) {
	var mountinfo strings.Builder
	for _, point := range []string{"/var/lib/kubelet", "/var/lib/kubelet2/x", `/var/lib/kubelet/a\040b`, "/var/lib/kubelet/c"} {
		fmt.Fprintf(&mountinfo, "1 2 0:3 / %s rw - ext4 /dev/sda rw\n", point)
	}
	assert.Equal(t, []string{"/var/lib/kubelet/a b", "/var/lib/kubelet/c"}, mountsBelow(mountinfo.String(), "/var/lib/kubelet"))
}

func TestOnlyKubernetesChainsAreWiped(t *testing.T) {
	const own = "*nat\n:DOCKER - [0:0]\n-A OUTPUT -m comment --comment \"not KUBE-X\" -j DOCKER\nCOMMIT\n"
	rules := strings.Replace(own, "COMMIT",
		":KUBE-SERVICES - [0:0]\n-A OUTPUT -j KUBE-SERVICES\n-A KUBE-SERVICES -j ACCEPT\n-A POSTROUTING -j CNI-HOSTPORT-MASQ\nCOMMIT", 1)
	assert.Equal(t, own, wipedChains.ReplaceAllString(rules, ""))
}

func TestTheManualListsWhatAWipeRemoves(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/own-hosts.md")
	require.NoError(t, err)
	for _, item := range append(wipedFolders, wipedLinks...) {
		assert.Contains(t, string(manual), "`"+item+"`")
	}
}

func TestDefaultInterfacePrefersTheLowestMetric(t *testing.T) {
	routes := "Iface Destination Gateway Flags RefCnt Use Metric Mask\nwlan0 00000000 01 3 0 0 600 00000000\n" +
		"tun0 00000000 00 1 0 0 0 00000080\neth1 00000000 01 3 0 0 100 00000000\n"
	assert.Equal(t, "eth1", DefaultInterface(fstest.MapFS{"proc/net/route": {Data: []byte(routes)}}))
}

func TestPodsNeverGetALoopbackResolver(t *testing.T) {
	const resolved = "/run/systemd/resolve/resolv.conf"
	relay := func(address string) Resolver { return Resolver{Loopback: netip.MustParseAddr(address)} }
	for own, want := range map[string]Resolver{
		"# nameserver 127.0.0.1\nnameserver 192.0.2.1\r\n": {File: "/etc/resolv.conf"},
		"nameserver 127.0.0.53":                            {File: resolved},
		"nameserver 192.0.2.1\nnameserver ::1":             {Servers: []netip.Addr{netip.MustParseAddr("192.0.2.1")}},
		"nameserver ::1":                                   relay("::1"),
		"nameserver 127.0.0.1":                             relay("127.0.0.1"),
		"":                                                 relay("127.0.0.1"),
	} {
		assert.Equal(t, want,
			FindResolver(fstest.MapFS{"etc/resolv.conf": {Data: []byte(own)}, resolved[1:]: {Data: []byte("nameserver 192.0.2.2")}}), own)
	}
}

func TestRouterAdvertisementsOutlastForwarding(t *testing.T) {
	n := Node{Settings: hosts.HostSettings{PodRanges: []string{"fd00::/56"}, Interface: "eth0.7"}}
	const setting = "net/ipv6/conf/eth0.7/accept_ra"
	with := func(value string) []sysctl {
		return n.sysctls(fstest.MapFS{"proc/sys/" + setting: {Data: []byte(value)}})
	}
	assert.Equal(t, []sysctl{{setting, "2"}, {"net/ipv6/conf/all/forwarding", "1"}}, with("1\n")[2:4])
	assert.NotContains(t, with("0\n"), sysctl{setting, "2"}, "a host that takes none goes on so")
}

func TestDue(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	for c, want := range map[[2]time.Duration]bool{
		{300 * day, 65 * day}: false, {340 * day, 25 * day}: true,
		{time.Hour, 23 * time.Hour}: false, {17 * time.Hour, 7 * time.Hour}: true,
	} {
		assert.Equal(t, want, Due(&x509.Certificate{NotBefore: now.Add(-c[0]), NotAfter: now.Add(c[1])}, now, renewalWindow), c)
	}
}

func TestARenewalWaitsForTheWindowUntilItIsUrgent(t *testing.T) {
	var n Node
	n.Settings.MaintenanceWindow, n.Settings.TimeZone = "Sat 02:00-06:00", "Asia/Tokyo"
	open := time.Date(2027, 1, 8, 18, 0, 0, 0, time.UTC)
	closed := open.Add(12 * time.Hour)
	left := func(days int) *x509.Certificate {
		return &x509.Certificate{NotBefore: open.AddDate(-1, 0, days), NotAfter: open.AddDate(0, 0, days)}
	}
	assert.Equal(t, []bool{false, true, false, true},
		[]bool{n.renews(left(40), open), n.renews(left(20), open), n.renews(left(20), closed), n.renews(left(10), closed)})
	assert.True(t, Node{}.renews(left(20), closed))
}
