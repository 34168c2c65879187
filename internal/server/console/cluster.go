package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

func (c *Console) clusterRoutes() {
	c.page(clusterPath, clusterTab("Overview", showOverview))
	c.page(clusterPath+"/machines", clusterTab("Machines", showMachines))
	c.page(clusterPath+"/history", clusterTab("History", showHistory))
	c.page(clusterPath+"/operations/{id}", showOperation)
	c.clusterActionRoutes()
}

// A tab gets a cluster with no ID if none has the name now. Its history and its backups are still there.
type tab func(*visit, resource.Cluster) (templ.Component, error)

func (v *visit) clusterOrNone() (resource.Cluster, error) {
	c, err := get[resource.Cluster](v, "getCluster")
	if hasReason(err, failure.NotFound) {
		return resource.Cluster{Name: v.name()}, nil
	}
	return c, err
}

func clusterTab(title string, show tab) page {
	return func(v *visit) (view, error) {
		c, err := v.clusterOrNone()
		if err == nil && c.ID == "" && title != backupsTab {
			// This fails for a name that has never been used. Another installation may have left backups of it.
			_, err = v.fetch(request{route: "listOperations", query: url.Values{"limit": {"1"}, "queued": {"true"}}})
		}
		if err != nil {
			return view{}, err
		}
		body := noCluster(v)
		if c.ID != "" || title == "History" || title == backupsTab {
			body, err = show(v, c)
		}
		return view{title: c.Name + ": " + title, body: clusterPage(v, c, title, body)}, err
	}
}

// A link is a name for an address.
type link struct{ name, address string }

func (v *visit) tabsOf(c resource.Cluster) []link {
	tabs := []link{{"Overview", v.inCluster()}}
	if c.ID != "" && !c.Imported {
		tabs = append(tabs, link{"Machines", v.inCluster("machines")})
	}
	if c.OwnHosts {
		tabs = append(tabs, link{"Hosts", v.inCluster("hosts")})
	}
	if !c.Imported {
		tabs = append(tabs, link{backupsTab, v.inCluster("backups")})
	}
	return append(tabs, link{"History", v.inCluster("history")})
}

func showOverview(v *visit, c resource.Cluster) (templ.Component, error) {
	// Backups and changes of hosts run beside the operation that has the cluster.
	query := limit(10)
	query.Set("queued", "true")
	recent, err := call[resource.Page[resource.Operation]](v, request{route: "listOperations", query: query})
	shown := slices.DeleteFunc(recent.Items, func(op resource.Operation) bool { return op.Ended() || op.ID == c.Operation.ID })
	return overview(v, c, append([]resource.Operation{*c.Operation}, shown...)), err
}

func showMachines(v *visit, _ resource.Cluster) (templ.Component, error) {
	return machines(v, getPart[resource.Diagnosis](v, request{route: "diagnoseCluster"})), nil
}

func showHistory(v *visit, c resource.Cluster) (templ.Component, error) {
	query := v.paging()
	query.Set("queued", "true")
	operations, err := call[resource.Page[resource.Operation]](v, request{route: "listOperations", query: query})
	return history(v, c, operations), err
}

// operation returns the one in the address, which must be of the cluster there.
func (v *visit) operation() (resource.Operation, error) {
	op, err := get[resource.Operation](v, "getOperation")
	if err == nil && (op.Organization != v.org || op.Cluster != v.name()) {
		err = notFound("That operation is not one of this cluster.")
	}
	return op, err
}

func showOperation(v *visit) (view, error) {
	op, err := v.operation()
	c, clusterErr := v.clusterOrNone()
	return view{
		title: c.Name + ": " + kindName(op.Kind), body: clusterPage(v, c, "", operationPage(v, c, op)),
	}, cmp.Or(err, clusterErr)
}

// mayRetry reports whether an operation is the one that has left its cluster in an error.
func mayRetry(c resource.Cluster, op resource.Operation) bool {
	return c.Operation != nil && c.Operation.ID == op.ID && op.Ended() && op.State != resource.Succeeded
}

// stepState says how far a step has come. Each but the last is done.
func stepState(op resource.Operation, i int) string {
	if i < len(op.Steps)-1 {
		return string(resource.Succeeded)
	}
	return string(op.State)
}

func stepTime(op resource.Operation, i int) string {
	if i < len(op.Steps)-1 {
		return took(op.Steps[i].StartedAt, op.Steps[i+1].StartedAt)
	} else if op.EndedAt != nil {
		return took(op.Steps[i].StartedAt, *op.EndedAt)
	}
	return ""
}

func factsOf(c resource.Cluster) []fact {
	return []fact{
		factOf("Description", c.Spec.Description),
		factOf("Version", versionOf(c), when(c.NewerVersion != "", c.NewerVersion+" is available")),
		factOf("Template", cmp.Or(c.Template, "none, as it was imported")),
		factOf("Cloud account", c.Spec.CloudAccount),
		factOf("Endpoint", c.Health.Endpoint),
		factOf("Connection", when(c.Gateway, "through the gateway")),
		factOf("Management cluster", when(c.ManagementCluster != cluster.DefaultManagement, c.ManagementCluster)),
		factOf("Pods", c.Network.Pods...),
		factOf("Services", c.Network.Services...),
		factOf("Labels", strings.Join(labelList(c.Labels), ", ")),
		factOf("Maintenance window", strings.TrimSpace(c.Spec.Maintenance.Window+" "+c.Spec.Maintenance.TimeZone)),
		factOf("Deletion protection", when(c.Spec.DeletionProtection, "on")),
		factOf("Created", utc(c.CreatedAt)),
	}
}

func hasDrifted(c resource.Cluster, addon string) bool {
	return len(resource.DriftOf(resource.AddonDrift+addon+":", c.Health.Drift)) > 0
}
