package console

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

func (c *Console) adoptionRoutes() {
	c.action(organizationPath+"/adopt", "adoptCluster", adoptCluster)
	c.action(clusterPath+"/release", "releaseCluster", func(v *visit) (form, error) {
		_, err := v.fetch(request{route: "getCluster"})
		return form{
			title: "Let " + v.name() + " go", button: "Let it go", back: v.inCluster(), confirm: v.name(),
			lead: []string{
				"The cluster runs on under plain Cluster API. Slipway forgets it, stops its backups, and revokes its kubeconfigs " +
					"and join commands.",
			},
			command: v.command("release", v.name()), send: v.start(request{route: "releaseCluster"}),
		}, err
	})
}

func adoptCluster(v *visit) (form, error) {
	name, namespace := v.line("name", "Name", "That of its Cluster."), v.line("namespace", "Namespace", "")
	in := v.line("managementCluster", "Management cluster", "If you leave it empty, Slipway looks in each.")
	wanted := encode(resource.Adoption{Name: name.value, Namespace: namespace.value, ManagementCluster: in.value})
	return form{
		title: "Adopt a cluster", button: "Adopt", back: v.at(managementSection), fields: []field{name, namespace, in},
		lead: []string{"The organization " + v.org + " takes over a cluster that plain Cluster API has made. No machine is replaced."},
		command: v.command("adopt", cmp.Or(name.value, "NAME"), "--namespace="+cmp.Or(namespace.value, "NAMESPACE"),
			"--management-cluster="+in.value),
		subject: string(wanted), send: v.start(request{route: "adoptCluster", body: wanted}),
		plan: func() (planned, error) {
			plan, err := call[resource.AdoptionPlan](v, request{route: "planAdoption", body: wanted})
			file, _ := document.YAML(plan.Spec)
			return planned{body: adoptionPlan(plan, string(file)), nothingToDo: len(plan.Obstacles) > 0}, err
		},
	}, nil
}
