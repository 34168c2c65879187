package console

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/model/resource"
)

const managementSection = "management-clusters"

func (c *Console) managementRoutes() {
	const listPath = organizationPath + "/" + managementSection
	c.page(listPath, func(v *visit) (view, error) {
		registered, err := all[resource.ManagementCluster](v, "listManagementClusters")
		return view{title: "Management clusters", body: managementPage(v, registered)}, err
	})
	c.action(organizationPath+"/add-management-cluster", "setManagementCluster", addManagementCluster)
	c.action(listPath+"/{name}/drain", "drainManagementCluster", func(v *visit) (form, error) {
		to, err := v.destination(v.name())
		return form{
			title: "Drain " + v.name(), button: "Drain", back: v.at(managementSection), fields: []field{to},
			lead: []string{
				"The clusters of every organization move to the other management cluster, and so do Slipway's secrets if they are here.",
				"From now on, " + v.name() + " takes no new clusters until you uncordon it.",
			},
			command: v.command("management", "drain", v.name(), "--to="+cmp.Or(to.value, "NAME")),
			send: v.change(request{route: "drainManagementCluster", body: encode(resource.MoveRequest{To: to.value})},
				v.at(managementSection)),
		}, err
	})
	for verb, words := range map[string]struct{ button, lead string }{
		"uncordon": {"Uncordon", "Any drain stops, and it takes new clusters again. The clusters that have moved stay where they are."},
		"remove":   {"Remove", "Slipway forgets it and its kubeconfig. It must have no clusters. What is installed in it stays."},
	} {
		c.action(listPath+"/{name}/"+verb, verb+"ManagementCluster", func(v *visit) (form, error) {
			return form{
				title: words.button + " " + v.name(), button: words.button, back: v.at(managementSection), lead: []string{words.lead},
				command: v.command("management", verb, v.name()),
				send:    v.change(request{route: verb + "ManagementCluster"}, v.at(managementSection)),
			}, nil
		})
	}
	c.action(clusterPath+"/move", "moveCluster", moveCluster)
}

// destination offers each management cluster that takes clusters, but for one.
func (v *visit) destination(from string) (field, error) {
	registered, err := all[resource.ManagementCluster](v, "listManagementClusters")
	open := slices.DeleteFunc(slices.Clone(registered), func(m resource.ManagementCluster) bool { return m.Name == from || m.Drain != nil })
	to := v.choice("to", "Move to", append([]string{""}, namesOf(open, func(m resource.ManagementCluster) string { return m.Name })...)...)
	to.help = when(len(open) == 0, "No other management cluster takes clusters. Add one, or uncordon one, first.")
	return to, err
}

func moveCluster(v *visit) (form, error) {
	c, clusterErr := get[resource.Cluster](v, "getCluster")
	to, err := v.destination(c.ManagementCluster)
	return form{
		title: "Move " + v.name(), button: "Move", back: v.inCluster(), fields: []field{to},
		lead: []string{
			"It leaves the management cluster " + c.ManagementCluster + ", with its secrets and its hosts. No machine is replaced, " +
				"and its workloads run on.",
		},
		command: v.command("move", v.name(), "--to="+cmp.Or(to.value, "NAME")),
		send:    v.start(request{route: "moveCluster", body: encode(resource.MoveRequest{To: to.value})}),
	}, cmp.Or(clusterErr, err)
}

func addManagementCluster(v *visit) (form, error) {
	name := v.line("name", "Name", nameHelp)
	own := v.line("cluster", "Cluster", "One of this organization's that Slipway has made. Leave it empty to give a kubeconfig.")
	kubeconfig := v.filled(field{
		kind: secretField, name: "kubeconfig", label: "Kubeconfig", help: "Paste what kubectl config view --minify --flatten prints.",
	})
	hostsURL := v.line("hostsURL", "Address for hosts", "Where own hosts reach its API, if that is not where Slipway does.")
	in := resource.Registration{
		Kubeconfig: kubeconfig.value, Cluster: own.value, Organization: when(own.value != "", v.org), HostsURL: hostsURL.value,
	}
	return form{
		title: "Add a management cluster", button: "Add", back: v.at(managementSection), fields: []field{name, own, kubeconfig, hostsURL},
		lead: []string{"It must have Cluster API already. The command below also installs that."},
		command: v.command("management", "add", cmp.Or(name.value, "NAME"),
			cmp.Or(when(own.value != "", "--cluster="+own.value), "--kubeconfig=FILE"), "--hosts-url="+hostsURL.value),
		send: v.change(request{route: "setManagementCluster", name: name.value, body: encode(in)}, v.at(managementSection)),
	}, nil
}
