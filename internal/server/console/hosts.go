package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// A hostVerb is something that can be done to a host of a cluster.
type hostVerb struct {
	verb, button, lead string
	dangerous          bool
	// fits says for which hosts it is offered.
	fits func(resource.Host) bool
}

func inUse(h resource.Host) bool { return h.Machine != "" }

var hostVerbs = []hostVerb{
	{
		verb: "drain", button: "Drain", fits: func(h resource.Host) bool { return inUse(h) && !h.Maintenance },
		lead: "Its pods are evicted. It takes no new ones, and is not repaired, until you uncordon it.",
	},
	{
		verb: "uncordon", button: "Uncordon", fits: func(h resource.Host) bool { return h.Maintenance },
		lead: "It takes pods again, and is repaired if it fails.",
	},
	{verb: "reboot", button: "Reboot", fits: inUse, lead: "It is drained and rebooted. The operation ends when its node is Ready again."},
	{
		verb: "replace", button: "Replace", fits: inUse, dangerous: true,
		lead: "Its machine moves to a spare host. This host is drained, wiped and set aside, and its pods' local data is lost.",
	},
	{
		verb: "reinstate", button: "Reinstate", fits: func(h resource.Host) bool { return h.Phase == "SetAside" },
		lead: "The cluster may use it again.",
	},
	{
		verb: "remove", button: "Remove", fits: func(h resource.Host) bool { return h.Phase != "Leaving" }, dangerous: true,
		lead: "It is drained, wiped and forgotten, and its pods' local data is lost. A host that came from the pool goes back there.",
	},
}

func (c *Console) hostRoutes() {
	c.page(clusterPath+"/hosts", clusterTab("Hosts", func(v *visit, _ resource.Cluster) (templ.Component, error) {
		return hostsTab(v, v.hosts()), nil
	}))
	c.action(clusterPath+"/join", "issueBootstrapToken", joinCluster)
	for _, do := range hostVerbs {
		c.action(clusterPath+"/hosts/{host}/"+do.verb, do.verb+"Host", do.form)
	}
}

func (v *visit) hosts() part[resource.Hosts] {
	return getPart[resource.Hosts](v, request{route: "listHosts"})
}

func (do hostVerb) form(v *visit) (form, error) {
	name := v.r.PathValue("host")
	hosts, err := get[resource.Hosts](v, "listHosts")
	f := form{
		title: do.button + " " + name, button: do.button, back: v.inCluster("hosts"), lead: []string{do.lead}, dangerous: do.dangerous,
	}
	if slices.ContainsFunc(hosts.Hosts, func(h resource.Host) bool {
		return h.Name == name && inUse(h) && h.Role == cluster.ControlPlaneRole
	}) {
		f.lead = append(f.lead, "This host runs the cluster's API and a member of its etcd. "+
			when(do.dangerous, "Slipway refuses to wipe it if the control plane would not survive that."))
	}
	query, force := url.Values{}, v.checkbox("force", "Force", "Skip the drain, and do not wait for a dead host.")
	if do.verb == "remove" {
		if f.fields, f.losses = []field{force}, []fact{factOf("Warning", resource.LastNodeWarning(hosts, name))}; force.checked() {
			query.Set("force", "true")
		}
	}
	f.confirm, f.send = when(do.dangerous, name), v.start(request{route: do.verb + "Host", query: query})
	f.command = v.command("hosts", do.verb, v.name(), name, when(query.Has("force"), "--force"))
	return f, err
}

const ttlHelp = "Such as 2h. Without it, the token lasts 30 minutes, or what your operator has set."

func joinCluster(v *visit) (form, error) {
	hosts := v.hosts()
	roles := namesOf(hosts.value.Roles, func(r resource.Role) string { return r.Name })
	if len(roles) == 0 {
		roles = []string{cluster.ControlPlaneRole}
	}
	role, ttl := v.choice("role", "Role", roles...), v.line("ttl", "Lifetime of the token", ttlHelp)
	rotate := v.checkbox("rotate", "Revoke the role's earlier commands", "")
	return form{
		title: "Add hosts to " + v.name(), button: "Show the command", back: v.inCluster("hosts"), fields: []field{role, ttl, rotate},
		lead:    []string{"You get a command to run on each host. The hosts appear below as they enrol."},
		command: v.command("join-command", v.name(), "--role="+role.value, "--ttl="+ttl.value, when(rotate.checked(), "--rotate")),
		below:   clusterHosts(v, hosts), livePart: "hosts", liveFrom: v.inCluster("hosts"),
		send: func() (outcome, error) {
			if err := v.issueToken(resource.BootstrapTokenRequest{Role: role.value, TTL: ttl.value, Renew: !rotate.checked()}); err != nil {
				return outcome{}, err
			}
			line, err := call[resource.JoinCommand](v, request{route: "getJoinCommand", query: url.Values{"role": {role.value}}})
			return outcome{result: joinLine(line, "the role "+role.value)}, err
		},
	}, nil
}

// tokenWait is how long a form waits for a worker to issue a token.
const tokenWait = 30 * time.Second

func (v *visit) issueToken(wanted resource.BootstrapTokenRequest) error {
	op, err := call[resource.Operation](v, request{route: "issueBootstrapToken", body: encode(wanted), header: v.conditions()})
	if err != nil {
		return err
	}
	v.r.SetPathValue("id", op.ID)
	err = wait.PollUntilContextTimeout(v.r.Context(), 200*time.Millisecond, tokenWait, true, func(context.Context) (bool, error) {
		op, err = get[resource.Operation](v, "getOperation")
		return op.Ended(), err
	})
	if wait.Interrupted(err) {
		return failure.New(failure.Unavailable, "No worker has issued the token yet. It waits for %s.", cmp.Or(op.WaitingFor, "a worker"))
	} else if err == nil && op.Error != nil {
		return op.Error
	}
	return err
}

func troubles(checks []resource.Check) []resource.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c resource.Check) bool { return c.Outcome != "fail" && c.Outcome != "warn" })
}
