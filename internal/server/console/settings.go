package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/slipway/slipway/internal/model/resource"
)

// A section is an entry of the navigation. It is shown to those who may call its route.
type section struct{ path, name, route string }

var (
	fleetSections = []section{
		{"clusters", "Clusters", "listClusters"}, {"pool", "Pool", "listPoolHosts"}, {"rollouts", "Rollouts", "listRollouts"},
		{"audit", "Audit log", "listAuditEvents"},
	}
	settingSections = []section{
		{"tokens", "Tokens", "listTokens"}, {"secrets", "Secrets", "listSecrets"},
		{"cloud-accounts", "Cloud accounts", "listCloudAccounts"},
		{"backup-locations", "Backup locations", "listBackupLocations"}, {"webhooks", "Webhooks", "listWebhooks"},
		{"templates", "Templates", "listTemplates"},
		{"management-clusters", "Management clusters", "listManagementClusters"},
	}
)

// sectionOf returns the path of the section that an address is in.
func sectionOf(address string) string {
	return cmp.Or(strings.Split(address+"///", "/")[3], "clusters")
}

func (v *visit) addressOf(s section) string {
	if s.path == "clusters" {
		return v.at()
	}
	return v.at(s.path)
}

func (c *Console) settingRoutes() {
	listPage(c, "tokens", tokensPage)
	listPage(c, "secrets", secretsPage)
	listPage(c, "cloud-accounts", cloudAccountsPage)
	listPage(c, "backup-locations", backupLocationsPage)
	listPage(c, "webhooks", webhooksPage)
	listPage(c, "templates", templatesPage)
	c.page(organizationPath+"/webhooks/{name}", func(v *visit) (view, error) {
		deliveries, err := all[resource.Delivery](v, "listDeliveries")
		return view{title: "Webhook " + v.name(), body: deliveriesPage(v, deliveries)}, err
	})
	c.page(organizationPath+"/templates/{name}", func(v *visit) (view, error) {
		t, err := get[resource.Template](v, "getTemplate")
		return view{title: "Template " + t.Name, body: templatePage(v, t)}, err
	})
	c.settingActionRoutes()
}

func listPage[T any](c *Console, path string, body func(*visit, resource.Page[T]) templ.Component) {
	s := settingSections[slices.IndexFunc(settingSections, func(s section) bool { return s.path == path })]
	c.page(organizationPath+"/"+path, func(v *visit) (view, error) {
		items, err := list[T](v, s.route)
		return view{title: s.name, body: body(v, items)}, err
	})
}

func tokenState(t resource.Token) string {
	return cmp.Or(when(t.RevokedAt != nil, "revoked"), when(t.ExpiresAt.Before(time.Now()), "expired"), "active")
}

func templateFacts(t resource.Template) []fact {
	facts := []fact{
		factOf("Description", t.Description), factOf("Provider", t.Provider+when(t.RequiresAccount, ", with a cloud account")),
		factOf("Revision", t.Revision), factOf("Pools", t.Pools...), factOf("Add-ons", t.Addons...),
	}
	for _, channel := range slices.Sorted(maps.Keys(t.Channels)) {
		name := "Channel " + channel + when(channel == t.DefaultChannel, " (default)")
		facts = append(facts, factOf(name, strings.Join(t.Channels[channel], ", ")))
	}
	return facts
}
