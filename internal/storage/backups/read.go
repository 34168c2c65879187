package backups

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/cluster"
)

// Verify reads all of a backup, and returns its contents. A backup that is at fault gives a failure.
func (s Store) Verify(ctx context.Context, m backup.Manifest) (backup.Contents, error) {
	contents, err := s.Contents(ctx, m)
	if err != nil {
		return contents, err
	}
	return contents, s.copyChecked(ctx, m.ID, backup.SnapshotFile, m.Snapshot, io.Discard)
}

// Contents returns all of a backup but its snapshot. They vouch for the manifest, and so for the snapshot's checksum.
func (s Store) Contents(ctx context.Context, m backup.Manifest) (backup.Contents, error) {
	var encrypted bytes.Buffer
	if m.Contents.Size > 2*backup.MaxContents {
		return backup.Contents{}, bad(m.ID, "its %s is too large", backup.ContentsFile)
	}
	if err := s.copyChecked(ctx, m.ID, backup.ContentsFile, m.Contents, &encrypted); err != nil {
		return backup.Contents{}, err
	}
	var data []byte
	plain, err := age.Decrypt(&encrypted, s.Keys.identities()...)
	if err == nil {
		data, err = io.ReadAll(plain)
	}
	if err != nil {
		return backup.Contents{}, s.undecryptable(m.ID, backup.ContentsFile, err)
	}
	contents, err := backup.ParseContents(data)
	switch contents.Manifest.Contents = m.Contents; {
	case err != nil:
		return backup.Contents{}, bad(m.ID, "its %s is not an archive that Slipway wrote", backup.ContentsFile)
	case !cluster.Same(contents.Manifest, m):
		return backup.Contents{}, bad(m.ID, "its %s has been changed since it was written", backup.ManifestFile)
	}
	return contents, nil
}

func (s Store) undecryptable(id, name string, err error) error {
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return bad(id, "no key of the location %s opens it. Store the right one with slipway secret set, and name it as the location's key",
			s.Location)
	}
	return bad(id, "its %s is damaged", name)
}

func (s Store) copyChecked(ctx context.Context, id, name string, wanted backup.Checksum, to io.Writer) error {
	content, err := s.get(ctx, id, name)
	if err != nil {
		return err
	}
	defer content.Close()
	sum := newSummer()
	_, err = io.CopyBuffer(io.MultiWriter(sum, to), io.LimitReader(content, wanted.Size+1), make([]byte, 1<<20))
	switch found := sum.checksum(); {
	case err != nil:
		return err
	case found.Size < wanted.Size:
		return bad(id, "its %s is cut short, to %d of %d bytes", name, found.Size, wanted.Size)
	case found != wanted:
		return bad(id, "its %s is damaged, and does not match its checksum", name)
	}
	return nil
}

func (s Store) get(ctx context.Context, id, name string) (io.ReadCloser, error) {
	content, err := s.Bucket.Get(ctx, s.path(id, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, bad(id, "its %s is missing", name)
	}
	return content, err
}

// Snapshot returns a backup's snapshot, still encrypted.
func (s Store) Snapshot(ctx context.Context, id string) (io.ReadCloser, error) {
	return s.get(ctx, id, backup.SnapshotFile)
}

// SnapshotKey returns age's file key of a backup's snapshot, which opens that one file and no other.
func (s Store) SnapshotKey(ctx context.Context, id string) ([]byte, error) {
	content, err := s.Snapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	start, err := io.ReadAll(io.LimitReader(content, 4096))
	if err != nil {
		return nil, err
	}
	key, err := age.ExtractHeader(bytes.NewReader(start))
	if err == nil {
		key, err = age.DecryptHeader(key, s.Keys.identities()...)
	}
	if err != nil {
		return nil, s.undecryptable(id, backup.SnapshotFile, err)
	}
	return key, nil
}
