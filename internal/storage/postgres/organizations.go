package postgres

import (
	"context"
	"errors"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
)

const selectOrganizations = `SELECT name, description, address_pools, coalesce(management_cluster, '') AS management_cluster, created_at
	FROM organizations `

// Organizations has the teams that own clusters.
type Organizations struct{ conn }

// Get returns one.
func (s Organizations) Get(ctx context.Context, name string) (resource.Organization, error) {
	return first(all[resource.Organization](ctx, s.conn, selectOrganizations+`WHERE name = $1`, name))
}

// Pool returns what stands for an organization's pool of hosts.
func (s Organizations) Pool(ctx context.Context, name string) (ownership.Ref, error) {
	o, err := s.Get(ctx, name)
	return ownership.PoolOf(name, o.CreatedAt), err
}

// List returns a page, by name. With names, it returns only those.
func (s Organizations) List(ctx context.Context, names []string, after string, limit int) ([]resource.Organization, error) {
	return all[resource.Organization](ctx, s.conn,
		selectOrganizations+`WHERE ($1::text[] IS NULL OR name = ANY($1)) AND name > $2 ORDER BY name LIMIT $3`, names, text(after), limit)
}

// Save makes or changes one.
func (s Organizations) Save(ctx context.Context, o resource.Organization) error {
	return s.run(ctx, `INSERT INTO organizations (name, description, address_pools, management_cluster) VALUES ($1, $2, $3, nullif($4, ''))
		ON CONFLICT (name) DO UPDATE SET description = $2, address_pools = $3, management_cluster = excluded.management_cluster`,
		o.Name, text(o.Description), o.AddressPools, text(o.ManagementCluster))
}

// LockShared keeps an organization, and one of its cloud accounts, from being changed
// or deleted until the transaction ends.
func (s Organizations) LockShared(ctx context.Context, organization, account string) error {
	return errors.Join(
		s.run(ctx, `SELECT FROM organizations WHERE name = $1 FOR KEY SHARE`, organization),
		s.run(ctx, `SELECT FROM cloud_accounts WHERE organization = $1 AND name = $2 FOR SHARE`, organization, text(account)))
}

// Delete removes one that has no clusters. Its history moves to a name that no
// organization can have, so that a later one of the same name does not inherit it. besides runs once
// it is certain that the organization can go, and before it does.
func (s Organizations) Delete(ctx context.Context, name string, besides func() error) error {
	return s.transact(ctx, func(tx *DB) error {
		if err := tx.touch(ctx, `DELETE FROM organizations WHERE name = $1`, name); err != nil {
			return err
		}
		if err := tx.Clusters.refuseInUse(ctx, "the organization "+name, ClusterFilter{Organization: name}); err != nil {
			return err
		}
		return errors.Join(besides(),
			tx.run(ctx, `UPDATE clusters SET organization = organization || '~deleted' WHERE organization = $1`, name),
			tx.run(ctx, `UPDATE audit_events SET organization = organization || '~deleted' WHERE organization = $1`, name),
			tx.run(ctx, `UPDATE operations SET organization = organization || '~deleted' WHERE organization = $1`, name))
	})
}

// SecretUsers names some of the clusters, cloud accounts, webhooks and backup locations that refer to a secret. With no
// organization, it looks in all.
func (s Organizations) SecretUsers(ctx context.Context, organization, name string) ([]string, error) {
	// In an add-on's manifest, which is text, the quotes may be missing or escaped.
	pattern := `secretRef\\?"?: ?\\?["']?` + name + `[^a-z0-9-]`
	return column[string](ctx, s.conn, `
		SELECT 'the cluster ' || name FROM clusters WHERE $1 IN (organization, '') AND deleted_at IS NULL AND resolved::text ~ $2
		UNION ALL SELECT 'the cloud account ' || name FROM cloud_accounts WHERE organization = $1 AND account::text ~ $2
		UNION ALL SELECT 'the webhook ' || name FROM webhooks WHERE organization = $1 AND webhook::text ~ $2
		UNION ALL SELECT 'the backup location ' || name FROM backup_locations
			WHERE $1 IN (organization, '') AND location::text ~ $2 LIMIT 5`,
		organization, pattern)
}
