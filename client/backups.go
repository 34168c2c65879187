package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/slipway/slipway/internal/model/resource"
)

// BackupLocations lists the organization's.
func (c *Client) BackupLocations(ctx context.Context) iter.Seq2[BackupLocation, error] {
	return list[BackupLocation](ctx, c, nil, c.inOrganization("backup-locations")...)
}

// BackupLocation returns one.
func (c *Client) BackupLocation(ctx context.Context, name string) (BackupLocation, error) {
	return get[BackupLocation](ctx, c, c.inOrganization("backup-locations", name)...)
}

// SetBackupLocation makes or replaces one, if a trial object can be written there, read and deleted.
func (c *Client) SetBackupLocation(ctx context.Context, l BackupLocation) (BackupLocation, error) {
	return call[BackupLocation](ctx, c, request{method: http.MethodPut, path: c.inOrganization("backup-locations", l.Name), body: l})
}

// DeleteBackupLocation forgets one that no cluster uses. Its backups stay.
func (c *Client) DeleteBackupLocation(ctx context.Context, name string) error {
	return c.remove(ctx, c.inOrganization("backup-locations", name)...)
}

// BackupKey returns the keys that open a location's backups, as a file that age takes.
func (c *Client) BackupKey(ctx context.Context, location string) (string, error) {
	answer, err := get[resource.BackupKey](ctx, c, c.inOrganization("backup-locations", location, "key")...)
	return answer.Key, err
}

// BackupCluster starts a backup. Once the operation has succeeded, its Backup is the backup's ID.
func (c *Client) BackupCluster(ctx context.Context, name string, r BackupRequest, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: c.inCluster(name, "backups"), body: r, options: options})
}

// Backups returns those of a cluster, also of one that is deleted. With no location, it looks in all.
func (c *Client) Backups(ctx context.Context, name, location string) (Backups, error) {
	return call[Backups](ctx, c, request{
		method: http.MethodGet, path: c.inCluster(name, "backups"), query: url.Values{"location": {location}},
	})
}

// DeleteBackup deletes one. The location may be empty.
func (c *Client) DeleteBackup(ctx context.Context, name, location, id string) error {
	_, err := c.send(ctx, request{
		method: http.MethodDelete, path: c.inCluster(name, "backups", id), query: url.Values{"location": {location}},
	})
	return err
}

// PlanRestore says what RestoreCluster would do, or returns the error that it would be refused with.
func (c *Client) PlanRestore(ctx context.Context, name string, r RestoreRequest) (RestorePlan, error) {
	return call[RestorePlan](ctx, c, request{method: http.MethodPost, path: c.inCluster(name, "restore-plan"), body: r})
}

// RestoreCluster starts to take a cluster back to a backup, or if it does not exist, to make it again from one.
func (c *Client) RestoreCluster(ctx context.Context, name string, r RestoreRequest, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: c.inCluster(name, "restore"), body: r, options: options})
}
