package store

import (
	"context"
	"errors"
	"strings"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/resource"
)

const selectOrganizations = `SELECT name, description, address_pools, created_at FROM organizations `

// Organization returns one.
func (s *Store) Organization(ctx context.Context, name string) (resource.Organization, error) {
	return first(all[resource.Organization](ctx, s, selectOrganizations+`WHERE name = $1`, name))
}

// Organizations returns a page, by name. With names, it returns only those.
func (s *Store) Organizations(ctx context.Context, names []string, after string, limit int) ([]resource.Organization, error) {
	return all[resource.Organization](ctx, s, selectOrganizations+`WHERE ($1::text[] IS NULL OR name = ANY($1)) AND name > $2 ORDER BY name LIMIT $3`, names, text(after), limit)
}

// SaveOrganization makes or changes one.
func (s *Store) SaveOrganization(ctx context.Context, o resource.Organization) error {
	return s.run(ctx, `INSERT INTO organizations (name, description, address_pools) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET description = $2, address_pools = $3`, o.Name, text(o.Description), o.AddressPools)
}

// Share keeps an organization, and those of its cloud accounts that are named, from being changed
// or deleted until the transaction ends.
func (s *Store) Share(ctx context.Context, organization, account string) error {
	return errors.Join(
		s.run(ctx, `SELECT FROM organizations WHERE name = $1 FOR KEY SHARE`, organization),
		s.run(ctx, `SELECT FROM cloud_accounts WHERE organization = $1 AND name = $2 FOR SHARE`, organization, text(account)))
}

// DeleteOrganization removes one that has no clusters. Its history moves to a name that no
// organization can have, so that a later one of the same name does not inherit it. besides runs once
// it is certain that the organization can go, and before it does.
func (s *Store) DeleteOrganization(ctx context.Context, name string, besides func() error) error {
	return s.Transact(ctx, func(tx *Store) error {
		if err := tx.touch(ctx, `DELETE FROM organizations WHERE name = $1`, name); err != nil {
			return err
		}
		if err := tx.refuseInUse(ctx, "the organization "+name, ClusterFilter{Organization: name}); err != nil {
			return err
		}
		return errors.Join(besides(),
			tx.run(ctx, `UPDATE clusters SET organization = organization || '~deleted' WHERE organization = $1`, name),
			tx.run(ctx, `UPDATE operations SET organization = organization || '~deleted' WHERE organization = $1`, name))
	})
}

func (s *Store) refuseInUse(ctx context.Context, what string, users ClusterFilter) error {
	users.Limit = 5
	clusters, err := s.Clusters(ctx, users)
	if err != nil || len(clusters) == 0 {
		return err
	}
	var names []string
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return contract.Fail(contract.InUse, "%s is in use by clusters, such as %s; delete them first", what, strings.Join(names, ", "))
}

// CloudAccount returns one.
func (s *Store) CloudAccount(ctx context.Context, organization, name string) (cluster.Account, error) {
	return first(column[cluster.Account](ctx, s, `SELECT account FROM cloud_accounts WHERE organization = $1 AND name = $2`, organization, text(name)))
}

// CloudAccounts returns all of an organization's, by name.
func (s *Store) CloudAccounts(ctx context.Context, organization string) ([]resource.CloudAccount, error) {
	rows, err := all[struct {
		Name    string
		Account cluster.Account
	}](ctx, s, `SELECT name, account FROM cloud_accounts WHERE organization = $1 ORDER BY name`, organization)
	var accounts []resource.CloudAccount
	for _, row := range rows {
		accounts = append(accounts, resource.CloudAccount{Name: row.Name, Account: row.Account})
	}
	return accounts, err
}

// SaveCloudAccount makes or changes one. One that is in use keeps its provider.
func (s *Store) SaveCloudAccount(ctx context.Context, organization string, a resource.CloudAccount) error {
	return s.Transact(ctx, func(tx *Store) error {
		changed, err := tx.exec(ctx, `SELECT FROM cloud_accounts WHERE organization = $1 AND name = $2 AND account->>'provider' <> $3 FOR UPDATE`, organization, a.Name, a.Provider)
		if err == nil && changed {
			err = tx.refuseInUse(ctx, "the provider of "+a.Name, ClusterFilter{Organization: organization, CloudAccount: a.Name})
		}
		if err != nil {
			return err
		}
		return tx.run(ctx, `INSERT INTO cloud_accounts VALUES ($1, $2, $3) ON CONFLICT (organization, name) DO UPDATE SET account = $3`, organization, a.Name, a.Account)
	})
}

// DeleteCloudAccount removes one that no cluster uses.
func (s *Store) DeleteCloudAccount(ctx context.Context, organization, name string) error {
	return s.Transact(ctx, func(tx *Store) error {
		if err := tx.touch(ctx, `DELETE FROM cloud_accounts WHERE organization = $1 AND name = $2`, organization, text(name)); err != nil {
			return err
		}
		return tx.refuseInUse(ctx, "the cloud account "+name, ClusterFilter{Organization: organization, CloudAccount: name})
	})
}

// SecretUsers names some of the clusters and cloud accounts that refer to a secret. With no
// organization, it looks in all.
func (s *Store) SecretUsers(ctx context.Context, organization, name string) ([]string, error) {
	// In an add-on's manifest, which is text, the quotes may be missing or escaped.
	pattern := `secretRef\\?"?: ?\\?["']?` + name + `[^a-z0-9-]`
	return column[string](ctx, s, `
		SELECT 'the cluster ' || name FROM clusters WHERE $1 IN (organization, '') AND deleted_at IS NULL AND resolved::text ~ $2
		UNION ALL SELECT 'the cloud account ' || name FROM cloud_accounts WHERE organization = $1 AND account::text ~ $2 LIMIT 5`, organization, pattern)
}

// Template returns one that was stored through the API.
func (s *Store) Template(ctx context.Context, name string) (catalog.Template, error) {
	return first(column[catalog.Template](ctx, s, `SELECT template FROM templates WHERE name = $1`, text(name)))
}

// TemplateNames lists those that were stored through the API.
func (s *Store) TemplateNames(ctx context.Context) ([]string, error) {
	return column[string](ctx, s, `SELECT name FROM templates ORDER BY name`)
}

// SaveTemplate stores or replaces one.
func (s *Store) SaveTemplate(ctx context.Context, t catalog.Template) error {
	return s.run(ctx, `INSERT INTO templates VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET template = $2`, t.Name, t)
}

// DeleteTemplate removes one. Clusters keep the revisions that they have.
func (s *Store) DeleteTemplate(ctx context.Context, name string) error {
	return s.touch(ctx, `DELETE FROM templates WHERE name = $1`, text(name))
}
