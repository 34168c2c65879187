package console

import (
	"net/http"
	"time"

	"github.com/slipway/slipway/internal/model/resource"
)

var auditFilters = []string{"cluster", "rollout", "actor", "type", "since"}

func (c *Console) auditRoutes() { c.page(organizationPath+"/audit", showAudit) }

func showAudit(v *visit) (view, error) {
	query := v.paging(auditFilters...)
	if span, err := resource.ParseSpan(query.Get("since")); err == nil {
		// Open pages can share an answer only if they ask for the same moment.
		query.Set("since", time.Now().Add(-span).UTC().Truncate(time.Minute).Format(time.RFC3339))
	}
	events := getPart[resource.Page[resource.AuditEvent]](v, request{route: "listAuditEvents", query: query})
	if problem := events.problem; problem != nil && problem.Status != http.StatusUnprocessableEntity {
		return view{}, problem
	}
	return view{title: "Audit log", body: auditPage(v, events)}, nil
}

func (v *visit) auditFields() []field {
	return []field{
		v.filter("cluster", "Cluster", ""), v.filter("rollout", "Rollout", ""), v.filter("actor", "Actor", ""),
		v.filter("type", "Type", "Any", asStrings(resource.EventTypes)...),
		v.filter("since", "In the last", "Any time", "1h", "24h", "7d", "30d"),
	}
}
