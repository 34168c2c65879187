package backups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/failure"
)

const (
	maxManifest     = 64 << 10
	manifestsAtOnce = 16
)

// A Store is the backups of one cluster's name in one location. Each is a folder ORGANIZATION/CLUSTER/ID.
type Store struct {
	Bucket Bucket
	Keys   Keys

	Location, Organization, Cluster string
}

func (s Store) path(parts ...string) string {
	return path.Join(append([]string{s.Organization, s.Cluster}, parts...)...)
}

func bad(id, format string, args ...any) error {
	return failure.New(failure.BadBackup, "the backup %s cannot be restored: %s", id, fmt.Sprintf(format, args...))
}

// Manifest returns that of a backup, or fs.ErrNotExist.
func (s Store) Manifest(ctx context.Context, id string) (backup.Manifest, error) {
	listed, err := s.read(ctx, id)
	if err == nil && listed.Damage != "" {
		err = bad(id, "%s", listed.Damage)
	}
	return listed.Manifest, err
}

func (s Store) read(ctx context.Context, id string) (backup.Listed, error) {
	listed := backup.Listed{Manifest: backup.Manifest{ID: id}, Location: s.Location}
	if !backup.IsID(id) {
		return listed, fs.ErrNotExist
	}
	data, err := readAll(ctx, s.Bucket, s.path(id, backup.ManifestFile), maxManifest)
	if err != nil {
		return listed, err
	}
	switch m, err := backup.ParseManifest(data); {
	case err != nil:
		listed.Damage = err.Error()
	case m.ID != id:
		listed.Damage = "its manifest is that of the backup " + m.ID
	default:
		listed.Manifest = m
	}
	return listed, nil
}

// files returns the sizes of each backup's files, finished or not. It leaves out all that is not in a folder named like a backup.
func (s Store) files(ctx context.Context) (map[string]map[string]int64, error) {
	sizes, err := s.Bucket.List(ctx, s.path())
	byID := map[string]map[string]int64{}
	for file, size := range sizes {
		if id, name, _ := strings.Cut(file, "/"); backup.IsID(id) && fs.ValidPath(name) && !strings.Contains(name, "/") {
			if byID[id] == nil {
				byID[id] = map[string]int64{}
			}
			byID[id][name] = size
		}
	}
	return byID, err
}

// List returns the backups, newest first.
func (s Store) List(ctx context.Context) ([]backup.Listed, error) {
	files, err := s.files(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(_ string, sizes map[string]int64) bool { return !finished(sizes) })
	all := make([]backup.Listed, len(files))
	var reads errgroup.Group
	reads.SetLimit(manifestsAtOnce)
	for i, id := range slices.Sorted(maps.Keys(files)) {
		reads.Go(func() error {
			listed, err := s.read(ctx, id)
			// It has been pruned just now.
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			if sizes := files[id]; listed.Damage == "" &&
				(sizes[backup.SnapshotFile] != listed.Snapshot.Size || sizes[backup.ContentsFile] != listed.Contents.Size) {
				listed.Damage = "a file is missing, or has another size than its manifest says"
			}
			all[i] = listed
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(b backup.Listed) bool { return b.ID == "" })
	slices.SortStableFunc(all, backup.NewestFirst)
	return all, nil
}

func finished(sizes map[string]int64) bool {
	_, has := sizes[backup.ManifestFile]
	return has
}

// Remove removes a backup, finished or not. The manifest goes first, so no backup is ever left in part.
func (s Store) Remove(ctx context.Context, id string) error {
	others, err := s.Bucket.List(ctx, s.path(id))
	if err != nil {
		return err
	}
	names := []string{backup.ManifestFile, backup.SnapshotFile, backup.ContentsFile}
	for name := range others {
		if fs.ValidPath(name) && name != "." && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if err := s.Bucket.Remove(ctx, s.path(id, name)); err != nil {
			return err
		}
	}
	return nil
}

// Unfinished returns the IDs of the backups that were begun and have no manifest.
func (s Store) Unfinished(ctx context.Context) ([]string, error) {
	uploads, uploadsErr := s.Bucket.Uploads(ctx, s.path())
	files, err := s.files(ctx)
	if err != nil {
		return nil, err
	}
	ids := slices.Collect(maps.Keys(files))
	for _, upload := range uploads {
		id, _, _ := strings.Cut(upload, "/")
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return !backup.IsID(id) || finished(files[id]) }), uploadsErr
}

// RemoveIfUnfinished is for an ID from Unfinished that nobody is writing any more. It may have been finished since.
func (s Store) RemoveIfUnfinished(ctx context.Context, id string) error {
	if _, err := s.read(ctx, id); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.Remove(ctx, id)
}
