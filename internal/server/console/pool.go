package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/resource"
)

func (c *Console) poolRoutes() {
	const poolPath = organizationPath + "/pool"
	c.page(poolPath, func(v *visit) (view, error) {
		hosts, err := all[resource.PoolHost](v, "listPoolHosts")
		return view{title: "Pool", body: poolPage(v, hosts)}, err
	})
	c.action(poolPath+"/join", "issuePoolJoinCommand", joinPool)
	c.action(poolPath+"/{host}/assign", "assignHost", assignHost)
	c.action(poolPath+"/{host}/labels", "labelPoolHost", labelHost)
	c.action(poolPath+"/{host}/remove", "removePoolHost", func(v *visit) (form, error) {
		host := v.r.PathValue("host")
		return form{
			title: "Remove " + host + " from the pool", button: "Remove", back: v.at("pool"), dangerous: true,
			lead:    []string{"The host removes its agent, and its labels are lost. To come back, it must run a join command again."},
			command: v.command("hosts", "pool", "remove", host), send: v.change(request{route: "removePoolHost"}, v.at("pool")),
		}, nil
	})
}

func joinPool(v *visit) (form, error) {
	hosts, err := all[resource.PoolHost](v, "listPoolHosts")
	labels, ttl := v.line("labels", "Labels for the hosts", labelsHelp), v.line("ttl", "Lifetime of the token", ttlHelp)
	rotate := v.checkbox("rotate", "Revoke the pool's earlier commands", "")
	parsed, refusal := parseLabels(labels.value)
	return form{
		title: "Add hosts to the pool", button: "Show the command", back: v.at("pool"), fields: []field{labels, ttl, rotate},
		lead: []string{"You get a command to run on each host. The hosts appear below as they enrol."}, refusal: refusal,
		command: v.command("join-command", "--pool", "--label="+strings.Join(labelList(parsed), ","), "--ttl="+ttl.value,
			when(rotate.checked(), "--rotate")),
		below: poolHosts(v, hosts), livePart: "hosts", liveFrom: v.at("pool"),
		send: func() (outcome, error) {
			wanted := resource.PoolJoinRequest{Labels: parsed, TTL: ttl.value, Rotate: rotate.checked()}
			line, err := call[resource.JoinCommand](v, request{route: "issuePoolJoinCommand", body: encode(wanted)})
			return outcome{result: joinLine(line, "the pool")}, err
		},
	}, err
}

func assignHost(v *visit) (form, error) {
	host := v.r.PathValue("host")
	name, role := v.line("name", "Cluster", ""), v.line("role", "Role", "control-plane, or the name of one of the cluster's pools.")
	if hosts := getPart[resource.Hosts](v, request{route: "listHosts", name: name.value}); hosts.problem == nil {
		role.help = "One of " + strings.Join(namesOf(hosts.value.Roles, func(r resource.Role) string { return r.Name }), ", ") + "."
	}
	return form{
		title: "Assign " + host, button: "Assign", back: v.at("pool"), fields: []field{name, role},
		lead:    []string{"The cluster gets the host, and uses it as soon as the role lacks one."},
		command: v.command("hosts", "assign", host, cmp.Or(name.value, "CLUSTER"), "--role="+cmp.Or(role.value, "ROLE")),
		send:    v.start(request{route: "assignHost", name: name.value, body: encode(resource.HostAssignment{Role: role.value})}),
	}, nil
}

// labelHost sends only what has been changed in the form, so that it undoes nobody else's change.
func labelHost(v *visit) (form, error) {
	name := v.r.PathValue("host")
	hosts, err := all[resource.PoolHost](v, "listPoolHosts")
	i := slices.IndexFunc(hosts, func(h resource.PoolHost) bool { return h.Name == name })
	if i < 0 {
		return form{}, cmp.Or(err, notFound("The pool has no such host."))
	}
	current := strings.Join(labelList(hosts[i].Labels), ", ")
	labels := v.filled(field{name: "labels", label: "Labels", help: labelsHelp, value: current})
	base := v.filled(field{kind: hiddenField, name: "base", value: current})
	before, _ := parseLabels(base.value)
	change := resource.LabelChange{}
	f := form{title: "Label " + name, button: "Save", back: v.at("pool"), fields: []field{labels, base}}
	change.Set, f.refusal = parseLabels(labels.value)
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if value, kept := change.Set[key]; !kept {
			change.Remove = append(change.Remove, key)
		} else if value == before[key] {
			delete(change.Set, key)
		}
	}
	words := append(labelList(change.Set), namesOf(change.Remove, func(key string) string { return key + "-" })...)
	f.command = v.command("hosts", "pool", "label", name, cmp.Or(strings.Join(words, ","), "KEY=VALUE"))
	f.send = v.change(request{route: "labelPoolHost", body: encode(change)}, v.at("pool"))
	return f, nil
}

func hardwareOf(h resource.Hardware) string {
	return fmt.Sprintf("%s, %.1f GiB of memory, %d GiB of disk%s",
		counted(h.CPUs, "CPU"), float64(h.MemoryMiB)/1024, h.DiskGiB, when(h.GPUs > 0, ", "+counted(h.GPUs, "GPU")))
}
