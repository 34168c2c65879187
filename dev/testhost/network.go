package testhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/dev/process"
)

// Addresses in the subnet. The /26 from siteOctet is a site behind NAT. Those from 200 up are free for floating addresses.
const (
	machineOctet    = 1
	firstHostOctet  = 10
	siteOctet       = 128
	siteRouterOctet = 190
	routerOctet     = 254
)

// FreeSubnet returns a /24 for a new testbed that overlaps none of this machine's networks.
func FreeSubnet() (netip.Prefix, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return netip.Prefix{}, err
	}
	for _, second := range []byte{30, 29, 28} {
		for third := range byte(250) {
			subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{172, second, third, 0}), 24)
			taken := slices.ContainsFunc(addresses, func(a net.Addr) bool {
				used, err := netip.ParsePrefix(a.String())
				return err == nil && used.Overlaps(subnet)
			})
			if !taken {
				return subnet, nil
			}
		}
	}
	return netip.Prefix{}, errors.New("this machine uses every subnet from 172.28.0.0 to 172.30.249.0")
}

// Address returns the address of the subnet that ends in octet.
func (b Testbed) Address(octet byte) netip.Addr {
	address := b.Subnet.Addr().As4()
	address[3] = octet
	return netip.AddrFrom4(address)
}

// MachineAddress is where hosts reach this machine.
func (b Testbed) MachineAddress() netip.Addr { return b.Address(machineOctet) }

// Link is the one network interface that the testbed adds to this machine.
func (b Testbed) Link() string { return "slipway-" + b.ID }

// bridge is the process whose network namespace holds the bridge. Keeping the bridge out of this
// machine's namespace keeps it clear of the machine's firewall, and the namespace doubles as a
// router with no routes, which refuses at once whatever is not for the subnet.
func (b Testbed) bridge() process.Daemon {
	return process.Daemon{PIDFile: filepath.Join(b.Dir, "bridge.pid"), LogFile: filepath.Join(b.Dir, "bridge.log")}
}

func (b Testbed) connect(ctx context.Context) error {
	if err := b.bridge().Stop(syscall.SIGKILL); err != nil {
		return err
	}
	if err := b.bridge().Start(exec.Command("unshare", "--net", "sleep", "infinity")); err != nil { //nolint:noctx // outlives this process
		return err
	}
	bridge, _ := b.bridge().PID()
	own, _ := os.Readlink("/proc/self/ns/net")
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", bridge))
		return namespace != own, err
	})
	if err != nil {
		return fmt.Errorf("make a network namespace: %w\n%s", err, b.bridge().LogTail())
	}

	err = ip(ctx, bridge,
		"link add br0 type bridge",
		fmt.Sprintf("address add %s/24 dev br0", b.Address(routerOctet)),
		fmt.Sprintf("link add machine type veth peer name %s netns %d", b.Link(), os.Getpid()),
		"link set machine master br0 up",
		"link set br0 up",
		"link add site type bridge",
		fmt.Sprintf("address add %s/26 dev site", b.Address(siteRouterOctet)),
		"link set site up")
	if err := cmp.Or(err, b.translate(ctx, bridge)); err != nil {
		return err
	}
	const route = "echo 1 >/proc/sys/net/ipv4/ip_forward; echo 0 >/proc/sys/net/ipv4/icmp_ratemask"
	if err := process.Run(ctx, "nsenter", "--net", "--target", strconv.Itoa(bridge), "sh", "-ec", route); err != nil {
		return err
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/conf/"+b.Link()+"/forwarding", []byte("0"), 0o644); err != nil {
		return err
	}
	return ip(ctx, os.Getpid(), fmt.Sprintf("address add %s/24 dev %s", b.MachineAddress(), b.Link()), "link set "+b.Link()+" up")
}

// siteRules let the site open connections to this machine, except to the management cluster, and let none in.
const siteRules = `table ip site {
	chain forward {
		type filter hook forward priority filter
		iifname site oifname site accept
		ct state established,related accept
		iifname site ip daddr %s tcp dport != %d accept
		iifname site reject
		oifname site reject
	}
	chain postrouting {
		type nat hook postrouting priority srcnat
		iifname site oifname br0 masquerade
	}
}`

// translate uses the nft of the hosts' image, which this machine may lack.
func (b Testbed) translate(ctx context.Context, bridge int) error {
	return process.Run(ctx, "nsenter", "--net", "--target", strconv.Itoa(bridge), "chroot", b.Image,
		"/usr/sbin/nft", fmt.Sprintf(siteRules, b.MachineAddress(), b.ManagementPort))
}

func (b Testbed) disconnect(ctx context.Context) error {
	if _, err := net.InterfaceByName(b.Link()); err == nil {
		if err := ip(ctx, os.Getpid(), "link delete "+b.Link()); err != nil {
			return err
		}
	}
	return b.bridge().Stop(syscall.SIGKILL)
}

// plugIn connects the network namespace of the process pid to the bridge.
func (b Testbed) plugIn(ctx context.Context, pid int, address netip.Addr) error {
	bridge, running := b.bridge().PID()
	if !running {
		return errors.New("the test hosts' network is down; run make dev")
	}
	octet := address.As4()[3]
	port := fmt.Sprintf("host%d", octet)
	// The kernel removes a stopped host's port only some time after its last process ends.
	_ = ip(ctx, bridge, "link delete "+port)
	link, bits, router := "br0", 24, b.Address(routerOctet)
	if octet > siteOctet && octet < siteRouterOctet {
		link, bits, router = "site", 26, b.Address(siteRouterOctet)
	}
	err := ip(ctx, bridge,
		fmt.Sprintf("link add %s type veth peer name eth0 address 02:00:00:00:00:%02x netns %d", port, octet, pid),
		"link set "+port+" master "+link+" up")
	if err != nil {
		return err
	}
	commands := []string{
		fmt.Sprintf("address add %s/%d dev eth0", address, bits),
		"link set eth0 up",
		fmt.Sprintf("route add default via %s", router),
	}
	if b.Advertise.IsValid() && link == "br0" {
		commands = append(commands, fmt.Sprintf("route add %s via %s", b.Advertise, b.MachineAddress()))
	}
	return ip(ctx, pid, commands...)
}

// ip runs commands of ip(8) in the network namespace of the process pid.
func ip(ctx context.Context, pid int, commands ...string) error {
	cmd := exec.CommandContext(ctx, "nsenter", "--net", "--target", strconv.Itoa(pid), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	_, err := process.Output(cmd)
	return err
}
