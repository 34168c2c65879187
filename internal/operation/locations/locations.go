// Package locations opens an organization's backup locations, with their credentials and keys, and finds backups in them.
package locations

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/backups"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Timeout is how long a location gets to answer a trial or a listing.
const Timeout = 20 * time.Second

// Locations are those of one installation.
type Locations struct {
	Records postgres.BackupLocations
	Secrets management.Secrets
	Guard   dialguard.Guard
}

// NotFound is the error for a name that is none of an organization's locations.
func NotFound(name string) error {
	return failure.New(failure.NotFound, "the organization has no backup location %.60q; see slipway backup-location list", name)
}

// Get returns one.
func (l Locations) Get(ctx context.Context, organization, name string) (resource.BackupLocation, error) {
	location, err := l.Records.Get(ctx, organization, name)
	if errors.Is(err, postgres.ErrNotFound) {
		err = NotFound(name)
	}
	return location, err
}

// Set tries a location that is valid, and then saves it.
func (l Locations) Set(ctx context.Context, organization string, location resource.BackupLocation) error {
	bucket, err := l.bucket(ctx, organization, location)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if err := backups.Try(bounded, bucket, organization); err != nil {
		return failure.New(failure.Unreachable, "the location %s was not saved, because Slipway %s",
			location.Name, strings.ReplaceAll(redact.Text(err.Error()), "\n", "; and it "))
	}
	key, err := backups.NewKey()
	if err == nil {
		err = l.Secrets.AddBackupKey(ctx, organization, key)
	}
	if err == nil {
		_, err = l.Keys(ctx, organization, location)
	}
	if err != nil {
		return err
	}
	return l.Records.Save(ctx, organization, location)
}

func (l Locations) bucket(ctx context.Context, organization string, location resource.BackupLocation) (backups.Bucket, error) {
	var secret string
	if name := location.SecretAccessKey.Name; name != "" {
		var err error
		if secret, err = l.Secrets.Value(ctx, organization, name); err != nil {
			return nil, err
		}
	}
	return backups.OpenBucket(location, secret, l.Guard)
}

// Keys returns a location's own, and then the organization's.
func (l Locations) Keys(ctx context.Context, organization string, location resource.BackupLocation) (backups.Keys, error) {
	var keys backups.Keys
	if name := location.Key.Name; name != "" {
		text, err := l.Secrets.Value(ctx, organization, name)
		if err != nil {
			return nil, err
		}
		if keys, err = backups.ParseKeys(text); err != nil {
			return nil, failure.New(failure.Invalid, "the secret %s is not an age key: %v", name, err)
		}
	}
	text, err := l.Secrets.BackupKey(ctx, organization)
	made, _ := backups.ParseKeys(text)
	if keys = append(keys, made...); len(keys) == 0 && err == nil {
		err = failure.New(failure.WrongStatus, "the management cluster has lost the key of the organization's backups; "+
			"set the location %s again, with the key that you exported", location.Name)
	}
	return keys, err
}

// Open returns a cluster's part of a location. It does not contact the location yet.
func (l Locations) Open(ctx context.Context, name string, of contract.Target) (backups.Store, error) {
	store := backups.Store{Location: name, Organization: of.Organization, Cluster: of.Name}
	location, err := l.Get(ctx, of.Organization, name)
	if err == nil {
		store.Bucket, err = l.bucket(ctx, of.Organization, location)
	}
	if err == nil {
		store.Keys, err = l.Keys(ctx, of.Organization, location)
	}
	return store, err
}

// Explain makes a failure of any error that a location has given.
func Explain(location string, err error) error {
	if err == nil || failure.ReasonOf(err) == failure.BadBackup {
		return err
	}
	return failure.New(failure.Unreachable, "the backup location %s cannot be read: %s", location, redact.Text(err.Error()))
}

// List returns the backups of a cluster's name, newest first, in one location or with none, in all. It also
// returns why some locations could not be listed.
func (l Locations) List(ctx context.Context, of contract.Target, only string) (all []backup.Listed, unread []string, err error) {
	locations, err := l.Records.List(ctx, of.Organization)
	locations = slices.DeleteFunc(locations, func(location resource.BackupLocation) bool { return only != "" && location.Name != only })
	if err == nil && only != "" && len(locations) == 0 {
		err = NotFound(only)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	found, errs := make([][]backup.Listed, len(locations)), make([]error, len(locations))
	var listings sync.WaitGroup
	for i, location := range locations {
		listings.Go(func() {
			store, err := l.Open(ctx, location.Name, of)
			if err != nil && failure.ReasonOf(err) == "" {
				errs[i] = err
				return
			} else if err == nil {
				found[i], err = store.List(ctx)
			}
			errs[i] = Explain(location.Name, err)
		})
	}
	listings.Wait()
	for _, one := range errs {
		if failure.ReasonOf(one) != "" {
			unread = append(unread, one.Error())
		} else {
			err = errors.Join(err, one)
		}
	}
	all = slices.Concat(found...)
	slices.SortStableFunc(all, backup.NewestFirst)
	return all, unread, err
}

// Find returns the backup that a request means. The latest is that of an authority, unless that is empty.
func (l Locations) Find(ctx context.Context, of contract.Target, from, location, authority string) (backup.Listed, error) {
	all, unread, err := l.List(ctx, of, location)
	i := slices.IndexFunc(all, func(b backup.Listed) bool {
		ours := authority == "" || b.Authority == "" || b.Authority == authority
		return b.ID == from || from == resource.LatestBackup && ours && b.Reason != resource.BeforeRestore
	})
	switch list := "see slipway backup list " + of.Name; {
	case err != nil:
		return backup.Listed{}, err
	case len(unread) > 0 && (i < 0 || from == resource.LatestBackup):
		if location == "" {
			unread = append(unread, "to use only another location, name it with --location")
		}
		return backup.Listed{}, failure.New(failure.Unreachable, "%s", strings.Join(unread, "; "))
	case i >= 0:
		return all[i], nil
	case from != resource.LatestBackup:
		return backup.Listed{}, failure.New(failure.NotFound, "%s has no backup %.60q; %s", of.Name, from, list)
	case len(all) > 0:
		return backup.Listed{}, failure.New(failure.NotFound,
			"the only backups of the name %s are of an earlier cluster, or were taken before a restore; %s", of.Name, list)
	case location != "":
		return backup.Listed{}, failure.New(failure.NotFound,
			"the location %s has no backup in %s/%s/ below its prefix; %s", location, of.Organization, of.Name, list)
	}
	return backup.Listed{}, failure.New(failure.NotFound,
		"no backup location of the organization %s has a backup of %s; see slipway backup-location list", of.Organization, of.Name)
}
