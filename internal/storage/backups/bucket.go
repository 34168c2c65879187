// Package backups writes, lists, checks and prunes clusters' backups, in S3 or in a folder.
package backups

import (
	"context"
	"io"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/dialguard"
)

// A Bucket holds files. Its paths have slashes, and are below the location's prefix. An error that no retry
// can cure is a failure.
type Bucket interface {
	// Put makes a file appear whole or not at all. size is -1 if it is not known.
	Put(ctx context.Context, path string, content io.Reader, size int64) error
	// Get fails with fs.ErrNotExist if there is no such file.
	Get(ctx context.Context, path string) (io.ReadCloser, error)
	// List returns the sizes of all files below a folder, by their paths from there.
	List(ctx context.Context, folder string) (map[string]int64, error)
	// Uploads returns the paths of the files below a folder that were begun and not finished, where List does not show those.
	Uploads(ctx context.Context, folder string) ([]string, error)
	// Remove removes a file or an upload. It is no error if there is none.
	Remove(ctx context.Context, path string) error
}

// OpenBucket prepares a connection to a location, and makes none yet. secret is the value of its secretAccessKey.
func OpenBucket(l resource.BackupLocation, secret string, guard dialguard.Guard) (Bucket, error) {
	address, err := backup.ParseAddress(l.URL)
	if err != nil {
		return nil, err
	} else if address.Folder != "" {
		return folder(address.Folder), nil
	}
	return openS3(l, address, secret, guard)
}
