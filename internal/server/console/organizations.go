package console

import (
	"maps"
	"net/http"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

func (c *Console) organizationRoutes() {
	c.mux.Handle("GET /{$}", c.signedIn(func(w http.ResponseWriter, v *visit) {
		switch own := slices.Collect(maps.Keys(v.caller.Roles)); {
		case v.caller.Operator:
			v.redirect(w, "/orgs/"+cluster.DefaultOrganization)
		case len(own) == 1:
			v.redirect(w, "/orgs/"+own[0])
		default:
			v.redirect(w, "/orgs")
		}
	}))
	// It has no stream, since its answer depends on more than a role in one organization.
	c.mux.Handle("GET /orgs", c.signedIn(func(w http.ResponseWriter, v *visit) {
		if organizations, err := list[resource.Organization](v, "listOrganizations"); err != nil {
			v.fail(w, err)
		} else {
			v.render(w, http.StatusOK, view{title: "Organizations", body: organizationsPage(v, organizations)})
		}
	}))
}
