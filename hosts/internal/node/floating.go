package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	hosts "github.com/slipway/slipway/hosts/api"
)

// A unit and a file of Slipway's own leave any keepalived that the host already runs alone.
const (
	floatingUnitName = "slipway-keepalived.service"
	floatingUnit     = "/etc/systemd/system/" + floatingUnitName
	floatingConfig   = "/etc/slipway/keepalived.conf"
)

const floatingService = `[Unit]
Description=Floating address of the Kubernetes API
After=network-online.target
Wants=network-online.target

[Service]
ExecStart=/usr/sbin/keepalived --dont-fork --vrrp --log-console --no-syslog --use-file=` + floatingConfig + ` \
  --pid=/run/slipway-keepalived.pid --vrrp_pid=/run/slipway-keepalived-vrrp.pid
Restart=always

[Install]
WantedBy=multi-user.target
`

// floatingSettings give every host the same priority, and more to those whose API is ready. The
// first host thus holds the address before it has an API, and loses it only to one that has.
const floatingSettings = `global_defs {
  enable_script_security
  script_user root
}
vrrp_script api {
  script "%s probe"
  interval 2
  timeout 2
  fall 2
  rise 2
  weight %d
}
vrrp_instance api {
  version 3
  interface %s
  virtual_router_id %d
  priority %d
  advert_int 1
  virtual_ipaddress {
    %s
  }
  track_script {
    api
  }
}
`

// AgentBinary is where the agent installs itself.
const AgentBinary = binDir + "/slipway-agent"

// floatingPriority returns a host's priority, and what a ready API adds to it. After each restore, even a host whose API
// is down ranks above the control planes from before, so one of those that comes back cannot take the address. VRRP's highest is 254.
func floatingPriority(restores int) (priority, weight int) {
	if restores <= 0 {
		return 100, 50
	}
	return min(149+2*restores, 253), 1
}

func (n Node) floats() bool {
	return n.Settings.FloatingAddress != "" && n.Role == hosts.ControlPlaneRole
}

func (n Node) startFloating(ctx context.Context) error {
	if !n.floats() {
		return nil
	}
	address, err := netip.ParseAddr(n.Settings.FloatingAddress)
	if err != nil {
		return err
	}
	link, err := FindLink(os.DirFS("/"), n.Settings)
	if err != nil {
		return err
	}
	// Clusters on one network need different router IDs, from 1 to 255.
	routerID := max(address.As16()[15], 1)
	priority, weight := floatingPriority(n.Restores)
	settings := fmt.Appendf(nil, floatingSettings, AgentBinary, weight, link.Name, routerID, priority, address)
	running := exists(floatingUnit)
	changed, err := WriteFile(floatingConfig, settings, 0o644)
	if err := errors.Join(err, writeFiles(map[string]string{floatingUnit: floatingService})); err != nil {
		return err
	}
	if running && changed {
		return n.run(ctx, "systemctl", "restart", floatingUnitName)
	}
	return n.run(ctx, "systemctl", "enable", "--quiet", "--now", floatingUnitName)
}
